#include "catalog/column_totals.h"

#include <algorithm>

#include "catalog/zone.h"

namespace fulmar::catalog {
namespace {

void Widen(ColumnStatistics& statistics, const Zone& zone) {
  statistics.has_nulls |= zone.has_nulls;
  if (!zone.has_values) return;
  const bool is_first = !statistics.has_values;
  statistics.has_values = true;
  statistics.has_bounds = zone.has_bounds && (is_first || statistics.has_bounds);
  if (!statistics.has_bounds) return;
  if (is_first || zone.minimum < ViewOf(statistics.minimum)) statistics.minimum = OwnedKey(zone.minimum);
  if (is_first || zone.maximum > ViewOf(statistics.maximum)) statistics.maximum = OwnedKey(zone.maximum);
}

}  // namespace

void ColumnTotals::Add(const ColumnDefinition& column, const format::TabletSummary& tablet) {
  const format::ColumnSummary* stored = FindSummary(tablet, column.id);
  if (stored == nullptr) return AddBackfill(column);
  Widen(statistics, Zone::OfColumn(*stored, tablet.rows));
  statistics.longest_value_bytes = std::max(statistics.longest_value_bytes, stored->longest_value_bytes);
  distinct.Merge(stored->distinct);
}

void ColumnTotals::AddBackfill(const ColumnDefinition& column) {
  Widen(statistics, Zone::OfBackfill(column));
  statistics.longest_value_bytes = std::max<uint64_t>(statistics.longest_value_bytes, column.backfill.bytes.size());
  if (statistics.has_values) statistics.distinct_estimate = std::max<uint64_t>(statistics.distinct_estimate, 1);
}

void ColumnTotals::EstimateDistinct(uint64_t rows) {
  if (statistics.has_values) statistics.distinct_estimate = std::max<uint64_t>(std::min(distinct.Estimate(), rows), 1);
}

ColumnStatistics ColumnTotals::StatisticsAt(const format::ColumnPath& path) const {
  const ColumnTotals* totals = this;
  for (const uint32_t child : path) {
    if (totals->children.empty()) return {};
    totals = &totals->children[child];
  }
  return totals->statistics;
}

}  // namespace fulmar::catalog
