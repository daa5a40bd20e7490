#pragma once

#include <cstdint>
#include <string>

#include "ingest/destination.h"
#include "ingest/load_options.h"
#include "sql/database.h"

namespace fulmar::ingest {

// Follows a load, on the thread that runs it.
class LoadObserver {
 public:
  virtual ~LoadObserver() = default;

  // What the load does next, as in "reading sales.csv". The session's Progress tells how far that has got.
  virtual void Stage(const std::string& description) = 0;
  // Something that the load has decided, and that the user may want to overrule.
  virtual void Note(const std::string& message) = 0;
  // Asked between statements. To stop a load, make this true and cancel its session.
  virtual bool IsCancelled() const = 0;
};

struct LoadSummary {
  uint64_t rows = 0;
  size_t files = 0;
  bool created_table = false;
  std::string create_statement;  // If it did.
};

// Reads files through `session` and adds their rows to a table, which is created if it is missing. It is all durable
// on return; after an exception, nothing has changed. `database` is that of the session.
LoadSummary Load(const LoadOptions& options, sql::Database& database, sql::Session& session, Destination& destination,
                 LoadObserver& observer);

}  // namespace fulmar::ingest
