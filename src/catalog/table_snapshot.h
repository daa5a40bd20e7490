#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "catalog/condition.h"
#include "catalog/row_set.h"
#include "catalog/table_definition.h"
#include "catalog/tablet_record.h"
#include "format/value_set.h"

namespace fulmar::format {
class TabletReader;
}

namespace fulmar::catalog {

class BufferSegment;
class StoredTablets;
struct NewTablet;

// Covers every row of a snapshot. Planners act on these, so they are never too narrow. They may be too wide, since
// they also cover rows that have been deleted.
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

// A row of one snapshot.
struct RowPlace {
  bool operator==(const RowPlace&) const = default;

  TabletPosition tablet = 0;
  uint32_t row = 0;
};

// One table at one moment. Immutable and thread-safe. Its files exist for as long as it does.
//
// Its positions are those of its stored tablets, and then those of the segments of its buffer, which are read like
// tablets but are neither sorted nor partitioned. A row of either may be dead, and must then be passed over.
class TableSnapshot {
 public:
  // A table with no rows.
  explicit TableSnapshot(TableDefinition definition);

  // Snapshots between which the table was not altered return the same object.
  const TableDefinition& Definition() const { return *definition_; }
  // The same, for those who must not keep the files.
  const std::shared_ptr<const TableDefinition>& SharedDefinition() const { return definition_; }
  // Live ones.
  uint64_t Rows() const { return rows_; }
  uint64_t DeadRows() const { return dead_rows_; }
  // Changes when rows are written or deleted, but not when they are moved. It starts anew when the folder is opened.
  uint64_t Version() const { return version_; }
  uint64_t FileBytes() const;
  size_t StoredTabletCount() const;
  size_t TabletCount() const { return StoredTabletCount() + buffer_.size(); }
  // Its cost does not depend on the number of tablets.
  ColumnStatistics Statistics(format::ColumnId column, const format::ColumnPath& path = {}) const;

  // The positions, ascending, whose partition values and zone maps leave it possible that a row meets all conditions.
  // Does no I/O.
  std::vector<TabletPosition> Prune(std::span<const Condition> conditions) const;

  // With the dead ones.
  uint64_t TabletRows(TabletPosition tablet) const;
  const RowSet& Dead(TabletPosition tablet) const;
  // Open tablets are cached, and shared by all snapshots. A segment is encoded when it is first opened.
  std::shared_ptr<const format::TabletReader> Open(TabletPosition tablet) const;
  // Null for a stored tablet.
  const BufferSegment* Segment(TabletPosition tablet) const;

  // The address of a position's first row.
  RowAddress Origin(TabletPosition tablet) const;
  // Nothing if the row has been moved or removed.
  std::optional<RowPlace> Locate(RowAddress address) const;

  // The same object for as long as no tablet is added or removed.
  const std::shared_ptr<const StoredTablets>& Stored() const { return stored_; }

  // The buffer has the rows numbered from BufferStart up to BufferEnd, dead ones included.
  uint64_t BufferStart() const { return buffer_start_; }
  uint64_t BufferEnd() const { return buffer_end_; }
  // The memory of the buffer.
  size_t BufferBytes() const;
  // The dead rows of stored tablets that a flush has yet to record in the catalog.
  std::vector<std::pair<TabletId, RowSet>> DeadOnlyInLog() const;

  // The same rows under another definition.
  TableSnapshot Altered(TableDefinition definition) const;
  // For scans alone: Prune gives only the positions that `is_wanted`. All else still covers the whole table.
  TableSnapshot Only(std::function<bool(TabletPosition)> is_wanted) const;
  // Shares all but the last few runs with this snapshot. Over many calls, a tablet is indexed O(log N) times.
  TableSnapshot Appended(std::span<const NewTablet> tablets) const;
  // Throws sqlstate::kConflict unless it has all the tablets.
  TableSnapshot WithoutTablets(std::span<const TabletId> tablets) const;
  // Without the rows of its buffer that are numbered from `begin` up to `end`. Their numbers are not used again.
  TableSnapshot WithoutBuffered(uint64_t begin, uint64_t end) const;

 private:
  friend class Snapshot;
  friend class TableEditor;

  struct Buffered {
    uint64_t first_row = 0;
    std::shared_ptr<const BufferSegment> segment;
    std::shared_ptr<const RowSet> dead;
  };
  struct DeadInTablet {
    TabletPosition tablet = 0;
    std::shared_ptr<const RowSet> rows;
    // Those of them that the catalog has, if any. The others are only in the log.
    std::shared_ptr<const RowSet> in_catalog;
  };

  static Buffered Slice(const Buffered& buffered, format::RowRange rows);

  std::shared_ptr<const TableDefinition> definition_;
  std::shared_ptr<const StoredTablets> stored_;
  // Ascending, and only for the tablets that have dead rows.
  std::vector<DeadInTablet> dead_;
  std::vector<Buffered> buffer_;
  std::function<bool(TabletPosition)> is_wanted_;
  uint64_t buffer_start_ = 0;
  uint64_t buffer_end_ = 0;
  uint64_t rows_ = 0;
  uint64_t dead_rows_ = 0;
  uint64_t version_ = 0;
};

}  // namespace fulmar::catalog
