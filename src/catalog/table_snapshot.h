#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "catalog/condition.h"
#include "catalog/table_definition.h"
#include "format/distinct_sketch.h"
#include "format/value_set.h"

namespace fulmar::format {
class TabletReader;
}

namespace fulmar::catalog {

class TabletRun;
struct NewTablet;

// Covers every row of a snapshot. Planners act on these, so they are never too narrow.
struct ColumnStatistics {
  bool has_nulls = false;
  bool has_values = false;
  // As in ColumnSummary. False for lists and structs, and when there are no values.
  bool has_bounds = false;
  format::Key minimum;
  format::Key maximum;
  uint64_t longest_value_bytes = 0;
  uint64_t distinct_estimate = 0;
};

// One table as one commit left it. Immutable and thread-safe. Its files exist for as long as it does.
class TableSnapshot {
 public:
  // Bounds the work of one append. Larger runs would make pruning a little faster.
  static constexpr size_t kMostTabletsInRun = size_t{1} << 16;

  // A table with no rows.
  explicit TableSnapshot(TableDefinition definition);

  // Snapshots between which the table was not altered return the same object.
  const TableDefinition& Definition() const { return *definition_; }
  // The same, for those who must not keep the files.
  const std::shared_ptr<const TableDefinition>& SharedDefinition() const { return definition_; }
  uint64_t Rows() const { return rows_; }
  uint64_t FileBytes() const { return file_bytes_; }
  size_t TabletCount() const { return tablet_count_; }
  // Its cost does not depend on the number of tablets.
  ColumnStatistics Statistics(format::ColumnId column) const;

  // The tablets, ascending, whose partition values and zone maps leave it possible that a row meets all conditions.
  // Does no I/O.
  std::vector<TabletPosition> Prune(std::span<const Condition> conditions) const;

  uint64_t TabletRows(TabletPosition tablet) const;
  // Open tablets are cached, and shared by all snapshots.
  std::shared_ptr<const format::TabletReader> Open(TabletPosition tablet) const;

  // The same tablets under another definition. Throws if they hold NULL in a column that it declares NOT NULL.
  TableSnapshot Altered(TableDefinition definition) const;
  // Shares all but the last few runs with this snapshot. Over many calls, a tablet is indexed O(log N) times.
  TableSnapshot Appended(std::span<const NewTablet> tablets) const;
  // For a table that has been dropped: each file is removed once no snapshot has it.
  void ReleaseFiles() const;

 private:
  struct ColumnTotals {
    void AddTablet(const ColumnDefinition& column, const format::TabletSummary& tablet);

    ColumnStatistics statistics;
    format::DistinctSketch distinct;
  };

  void AppendRun(std::span<const NewTablet> tablets);
  size_t RunOf(TabletPosition tablet) const;

  std::shared_ptr<const TableDefinition> definition_;
  uint64_t rows_ = 0;
  uint64_t file_bytes_ = 0;
  size_t tablet_count_ = 0;
  // One for each column of the definition.
  std::vector<ColumnTotals> totals_;
  std::vector<std::shared_ptr<const TabletRun>> runs_;
  // The position of each run's first tablet.
  std::vector<TabletPosition> run_starts_;
};

}  // namespace fulmar::catalog
