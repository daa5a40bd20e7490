#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "base/sweeper.h"
#include "table/compaction_policy.h"
#include "table/turns.h"

namespace fulmar::table {

class Tables;

// Since the database was opened.
struct CompactionCounts {
  uint64_t rewrites = 0;
  uint64_t rows_rewritten = 0;
};

// Carries out what PlanCompaction asks for, one rewrite at a time, on the calling thread. Thread-safe. A table that
// does not exist needs no work.
class Compactor {
 public:
  explicit Compactor(Tables& tables) : tables_(tables) {}

  // Does one round of background work, and returns whether there was any. It does no I/O for an unchanged table.
  bool Step(catalog::TableId table, const Pace& pace);

  // Calls `prepare`, while no tablet is being rewritten. Then merges all that it can, and drops every dead row.
  void CompactFully(catalog::TableId table, const Pace& pace, const std::function<void()>& prepare);

  CompactionCounts Counts(catalog::TableId table) const;

 private:
  // What is remembered of a table until it is altered. It keeps no file.
  struct Known {
    std::weak_ptr<const catalog::TableDefinition> definition;
    std::unordered_map<catalog::TabletId, TabletShape> shapes;
    // As they were when there was last nothing to do.
    std::weak_ptr<const catalog::StoredTablets> settled_tablets;
    uint64_t settled_dead_rows = 0;
  };
  using Job = std::vector<catalog::TabletId>;

  bool Round(catalog::TableId table, Effort effort, const Pace& pace);
  Known& Recall(const catalog::TableSnapshot& table);
  std::vector<Job> Plan(const catalog::TableSnapshot& table, Effort effort, const Pace& pace);
  void Run(catalog::TableId table, const Job& job, const Pace& pace);

  Tables& tables_;
  Turns turns_;
  // Used only in a turn.
  std::map<catalog::TableId, Known> known_;
  Sweeper sweeper_;

  mutable std::mutex mutex_;
  std::map<catalog::TableId, CompactionCounts> counts_;
};

}  // namespace fulmar::table
