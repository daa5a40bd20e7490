#pragma once

#include "catalog/table_snapshot.h"
#include "format/distinct_sketch.h"
#include "format/summary.h"

namespace fulmar::catalog {

// One column's statistics over some tablets or segments.
struct ColumnTotals {
  void Add(const ColumnDefinition& column, const format::TabletSummary& tablet);
  // For rows that were written before the column was added.
  void AddBackfill(const ColumnDefinition& column);
  // Brings the statistics' estimate up to date, for a table of this many rows.
  void EstimateDistinct(uint64_t rows);
  // Of the column, or of one that is nested in it.
  ColumnStatistics StatisticsAt(const format::ColumnPath& path) const;

  ColumnStatistics statistics;
  format::DistinctSketch distinct;
  // Of a struct's fields or a list's elements. None until rows are added.
  std::vector<ColumnTotals> children;
};

}  // namespace fulmar::catalog
