#include "catalog/column_totals.h"

#include <algorithm>

#include "catalog/summarize.h"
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

// For a tablet that has no summaries of nested columns. No encoding shrinks a string by more than FSST's 8 to 1.
void AddUnknownChildren(ColumnTotals& totals, const format::Column& shape, uint64_t stored_bytes) {
  totals.children.resize(shape.children.size());
  for (size_t i = 0; i < shape.children.size(); ++i) {
    ColumnStatistics& statistics = totals.children[i].statistics;
    Widen(statistics, {.has_nulls = true, .has_values = true});
    statistics.longest_value_bytes = std::max(statistics.longest_value_bytes, 8 * stored_bytes);
    AddUnknownChildren(totals.children[i], shape.children[i], stored_bytes);
  }
}

void AddChildren(ColumnTotals& totals, const format::Column& shape, const format::ColumnSummary& parent) {
  if (parent.children.size() != shape.children.size()) return AddUnknownChildren(totals, shape, parent.stored_bytes);
  totals.children.resize(shape.children.size());
  for (size_t i = 0; i < shape.children.size(); ++i) {
    const format::ColumnSummary& summary = parent.children[i];
    ColumnTotals& child = totals.children[i];
    Widen(child.statistics, {.has_nulls = summary.null_count > 0,
                             .has_values = summary.has_bounds,
                             .has_bounds = summary.has_bounds,
                             .minimum = ViewOf(summary.minimum),
                             .maximum = ViewOf(summary.maximum)});
    child.statistics.longest_value_bytes = std::max(child.statistics.longest_value_bytes, summary.longest_value_bytes);
    child.distinct.Merge(summary.distinct);
    AddChildren(child, shape.children[i], summary);
  }
}

}  // namespace

void ColumnTotals::Add(const ColumnDefinition& column, const format::TabletSummary& tablet) {
  const format::ColumnSummary* stored = FindSummary(tablet, column.id);
  if (stored == nullptr) return AddBackfill(column);
  Widen(statistics, Zone::OfColumn(*stored, tablet.rows));
  statistics.longest_value_bytes = std::max(statistics.longest_value_bytes, stored->longest_value_bytes);
  distinct.Merge(stored->distinct);
  AddChildren(*this, column.backfill, *stored);
}

void ColumnTotals::AddBackfill(const ColumnDefinition& column) {
  Widen(statistics, Zone::OfBackfill(column));
  statistics.longest_value_bytes = std::max<uint64_t>(statistics.longest_value_bytes, column.backfill.bytes.size());
  if (statistics.has_values) statistics.distinct_estimate = std::max<uint64_t>(statistics.distinct_estimate, 1);
  if (!column.backfill.children.empty()) AddChildren(*this, column.backfill, Summarize(column.backfill));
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
  ColumnStatistics found = totals->statistics;
  if (!path.empty())
    found.distinct_estimate = found.has_bounds ? totals->distinct.Estimate() : format::kMaxTabletValues;
  return found;
}

}  // namespace fulmar::catalog
