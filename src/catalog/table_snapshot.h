#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "catalog/table_definition.h"
#include "format/value_set.h"

namespace fulmar::format {
class TabletReader;
}

namespace fulmar::catalog {

// Every row that a query wants has one of these values in this column, or in this partition level.
struct Condition {
  enum class Subject : uint8_t { kColumn, kPartitionLevel };

  Subject subject = Subject::kColumn;
  // A ColumnId, or the number of the partition level.
  uint32_t index = 0;
  format::ValueSet values;
};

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

// A tablet's place in one snapshot's commit order.
using TabletPosition = uint32_t;

// One table as one commit left it. Immutable and thread-safe. Its files exist for as long as it does.
class TableSnapshot {
 public:
  const TableDefinition& Definition() const;
  uint64_t Rows() const;
  size_t TabletCount() const;
  ColumnStatistics Statistics(format::ColumnId column) const;

  // The tablets, ascending, whose partition values and zone maps leave it possible that a row meets all conditions.
  // Does no I/O.
  std::vector<TabletPosition> Prune(std::span<const Condition> conditions) const;

  uint64_t TabletRows(TabletPosition tablet) const;
  // Open tablets are cached, and shared by all snapshots.
  std::shared_ptr<const format::TabletReader> Open(TabletPosition tablet) const;
};

}  // namespace fulmar::catalog
