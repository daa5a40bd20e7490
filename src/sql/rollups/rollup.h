#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "sql/rollups/shape.h"
#include "table/rollup_store.h"

namespace fulmar::table {
class Tables;
}

namespace fulmar::sql::rollups {

// One rollup of an open database: what it computes, its parts, and their upkeep. Thread-safe. Cached plans share it,
// and after its database has closed they can only let go of it.
class Rollup {
 public:
  enum class Effort : uint8_t {
    kBackground,  // passes over tablets whose rows are still dying
    kAll,
    kRepair,  // also replaces damaged parts, and tries again where it has failed
  };

  // `files` are those that an earlier process left for it.
  Rollup(duckdb::DatabaseInstance& database, table::Tables& tables, const catalog::TableDefinition& table,
         const catalog::RollupDefinition& definition, std::set<std::string> files);

  const Shape& Computes() const { return shape_; }
  // Does no I/O, and so gives none of the earlier process's until Load has returned.
  std::shared_ptr<const table::RollupParts> Parts() const { return store_.Parts(); }
  void Load();

  // Builds the parts that committed tablets lack, and removes those whose tablets have gone. Returns false if it has
  // passed over some. A tablet whose groups can't be computed or stored is noted, and is no failure.
  bool Update(Effort effort, const table::Pace& pace);
  // Whether queries have used it often enough, since it last caught up, to repay doing so again.
  bool IsInDemand() const;
  // If so, groups the newest tablets and the buffer's segments, which each of those queries has to scan.
  void CatchUp(const table::Pace& pace);
  // Removes its files, and builds no more.
  void Retire();

  std::vector<table::Problem> Check(const table::Pace& pace);
  // Why a tablet has no part, if one can't have any.
  std::optional<std::string> Failure() const;

  void CountUse() { uses_.fetch_add(1, std::memory_order_relaxed); }
  uint64_t Uses() const { return uses_; }

 private:
  // What is known of a tablet that has no valid part, for as long as it has this many dead rows.
  struct Missing {
    size_t dead_rows = 0;
    std::optional<std::string> failure;
  };

  std::vector<catalog::TabletId> Survey(Effort effort, bool& is_all);
  // Whether the rollup is committed in the table, which may be null. Until then, the table may lack its columns.
  bool IsIn(const catalog::Snapshot::Table& table) const;
  void Build(catalog::TabletId tablet);
  std::vector<catalog::TabletId> NewestUncovered() const;
  std::vector<uint64_t> TakeNewSegments();
  void GroupSegment(uint64_t serial);
  // Returns false if nothing is left to merge.
  bool MergeOnce();

  duckdb::DatabaseInstance& database_;
  table::Tables& tables_;
  const catalog::TableId table_;
  const std::string id_;
  const Shape shape_;
  std::atomic<uint64_t> uses_ = 0;
  std::atomic<uint64_t> uses_when_caught_up_ = 0;
  std::atomic<bool> is_loaded_ = false;

  // Held while the store is changed, which is for one tablet at a time.
  std::mutex work_mutex_;
  table::RollupStore store_;
  std::set<std::string> earlier_files_;
  bool is_retired_ = false;
  // The first sources of merges that have failed, such as by a sum that has grown too large.
  std::set<catalog::TabletId> unmergeable_;
  // The serials of the buffer's segments that have had their one try.
  std::set<uint64_t> tried_segments_;

  mutable std::mutex mutex_;
  std::map<catalog::TabletId, Missing> missing_;
};

}  // namespace fulmar::sql::rollups
