#pragma once

#include <cstdint>
#include <string>

#include "sql/session.h"

namespace fulmar::ingest {

// The database that a load goes into. Destroying its connection rolls back a transaction that is open.
class Destination {
 public:
  virtual ~Destination() = default;

  // Runs one statement there. Only columns of text may be selected.
  virtual sql::Batch Run(const std::string& statement) = 0;

  // Runs `query` in the session that reads the files, and adds its rows to `target`, which is a table and a list of
  // its columns in SQL. Returns the number of rows.
  virtual uint64_t Insert(const std::string& target, const std::string& query) = 0;
};

// The database of the session that reads the files.
class LocalDestination final : public Destination {
 public:
  explicit LocalDestination(sql::Session& session) : session_(session) {}

  sql::Batch Run(const std::string& statement) override { return session_.Query(statement); }

  uint64_t Insert(const std::string& target, const std::string& query) override {
    const auto insert = session_.Split("INSERT INTO " + target + " " + query).at(0);
    return session_.Execute(insert, {})->RowCount().value_or(0);
  }

 private:
  sql::Session& session_;
};

}  // namespace fulmar::ingest
