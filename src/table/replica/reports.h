#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "catalog/snapshot.h"
#include "table/replica/messages.h"

namespace fulmar::table {
class Tables;
}

namespace fulmar::table::replica {

// A row of system.replication.
struct ReplicaRow {
  // Its state may also be "disconnected" or "set aside".
  TableStatus status;
  std::string source;
  std::optional<double> lag_seconds;
  std::optional<int64_t> reported_microseconds;
};

// What replicators have last told a target. It is kept only in memory. Thread-safe.
class Reports {
 public:
  void Add(const Report& report);
  // Forgets the replicators of a source, and returns the tables that were not current.
  std::vector<std::string> End(const std::string& source_database);
  // In order of name.
  std::vector<ReplicaRow> Rows(const Tables& tables, const catalog::Snapshot& snapshot) const;

 private:
  struct Reported {
    ReplicaRow RowOf(TableStatus status) const;

    std::string source;
    int64_t time_microseconds = 0;
    std::map<std::string, TableStatus> tables;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Reported> by_source_;
};

}  // namespace fulmar::table::replica
