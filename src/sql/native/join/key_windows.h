#pragma once

#include <duckdb/execution/operator/scan/physical_table_scan.hpp>
#include <optional>
#include <vector>

#include "format/block.h"

namespace fulmar::sql {

// All integers, cut into ranges in each of which a table has few enough rows for their hash table to stay in the cache.
// Immutable.
class KeyWindows {
 public:
  // For a column that a plain scan gives. Nothing unless nearly all of its table is in the order of that column, with
  // few blocks that one value fills. It opens the tablets.
  static std::optional<KeyWindows> Of(const duckdb::PhysicalTableScan& scan, size_t column);

  size_t WindowOf(int64_t key) const { return std::ranges::upper_bound(starts_, key) - starts_.begin(); }
  format::Interval RangeOf(size_t window) const;

 private:
  // Of each window but the first.
  std::vector<int64_t> starts_;
};

}  // namespace fulmar::sql
