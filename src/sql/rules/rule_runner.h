#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "base/sweeper.h"
#include "table/rewrite.h"

namespace fulmar::sql {

struct Instance;

// Applies tables' rules on the calling thread, and remembers how far it has got. Thread-safe. A table that does not
// exist, or has no rules, needs no work.
class RuleRunner {
 public:
  explicit RuleRunner(Instance& instance) : instance_(instance) {}

  // One pass of background work, unless ApplyFully is at the table. It does no I/O when nothing is due.
  void Step(catalog::TableId table, const table::Pace& pace);
  // Applies the rules as of now to all rows that are in tablets, provided that none is being compacted.
  void ApplyFully(catalog::TableId table, const table::Pace& pace);

  // Those that had rows to look at, since the database was opened.
  uint64_t Passes(catalog::TableId table) const;

 private:
  class TableState;

  std::shared_ptr<TableState> StateOf(catalog::TableId table);

  Instance& instance_;
  mutable std::mutex mutex_;
  std::map<catalog::TableId, std::shared_ptr<TableState>> states_;
  Sweeper sweeper_;
};

}  // namespace fulmar::sql
