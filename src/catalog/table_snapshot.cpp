#include "catalog/table_snapshot.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "catalog/pruner.h"
#include "catalog/tablet_files.h"
#include "catalog/tablet_run.h"

namespace fulmar::catalog {
namespace {

void Widen(ColumnStatistics& statistics, const Zone& zone) {
  statistics.has_nulls |= zone.has_nulls;
  if (!zone.has_values) return;
  const bool is_first = !statistics.has_values;
  statistics.has_values = true;
  statistics.has_bounds = zone.has_bounds && (is_first || statistics.has_bounds);
  if (!statistics.has_bounds) return;
  format::Key minimum = OwnedKey(zone.minimum);
  format::Key maximum = OwnedKey(zone.maximum);
  if (is_first || minimum < statistics.minimum) statistics.minimum = std::move(minimum);
  if (is_first || maximum > statistics.maximum) statistics.maximum = std::move(maximum);
}

void WidenToBackfill(ColumnStatistics& statistics, const ColumnDefinition& column) {
  Widen(statistics, Zone::OfBackfill(column));
  statistics.longest_value_bytes = std::max<uint64_t>(statistics.longest_value_bytes, column.backfill.bytes.size());
  if (statistics.has_values) statistics.distinct_estimate = std::max<uint64_t>(statistics.distinct_estimate, 1);
}

}  // namespace

void TableSnapshot::ColumnTotals::AddTablet(const ColumnDefinition& column, const format::TabletSummary& tablet) {
  const format::ColumnSummary* stored = FindSummary(tablet, column.id);
  if (stored == nullptr) {
    WidenToBackfill(statistics, column);
    return;
  }
  Widen(statistics, Zone::OfColumn(*stored, tablet.rows));
  statistics.longest_value_bytes = std::max(statistics.longest_value_bytes, stored->longest_value_bytes);
  distinct.Merge(stored->distinct);
}

TableSnapshot::TableSnapshot(TableDefinition definition)
    : definition_(std::make_shared<const TableDefinition>(std::move(definition))),
      totals_(definition_->columns.size()) {}

ColumnStatistics TableSnapshot::Statistics(format::ColumnId column) const {
  const ColumnDefinition* found = definition_->FindColumn(column);
  if (found == nullptr)
    throw Error(sqlstate::kUndefinedColumn, "table \"{}\" has no column {}", definition_->name, column);
  return totals_[found - definition_->columns.data()].statistics;
}

std::vector<TabletPosition> TableSnapshot::Prune(std::span<const Condition> conditions) const {
  std::vector<TabletPosition> survivors;
  Pruner pruner(*definition_, conditions);
  for (size_t run = 0; run < runs_.size(); ++run) pruner.Search(*runs_[run], run_starts_[run], survivors);
  return survivors;
}

uint64_t TableSnapshot::TabletRows(TabletPosition tablet) const {
  const size_t run = RunOf(tablet);
  return runs_[run]->Tablets()[tablet - run_starts_[run]].rows;
}

std::shared_ptr<const format::TabletReader> TableSnapshot::Open(TabletPosition tablet) const {
  const size_t run = RunOf(tablet);
  return runs_[run]->Tablets()[tablet - run_starts_[run]].file->Open();
}

size_t TableSnapshot::RunOf(TabletPosition tablet) const {
  return static_cast<size_t>(std::ranges::upper_bound(run_starts_, tablet) - run_starts_.begin()) - 1;
}

TableSnapshot TableSnapshot::Altered(TableDefinition definition) const {
  TableSnapshot altered = *this;
  altered.definition_ = std::make_shared<const TableDefinition>(std::move(definition));
  altered.totals_.clear();
  for (const ColumnDefinition& column : altered.definition_->columns) {
    const ColumnDefinition* old = definition_->FindColumn(column.id);
    ColumnTotals totals = old != nullptr ? totals_[old - definition_->columns.data()] : ColumnTotals{};
    if (old == nullptr && rows_ > 0) WidenToBackfill(totals.statistics, column);
    if (column.not_null && totals.statistics.has_nulls) {
      throw Error(sqlstate::kNotNullViolation, R"(column "{}" of table "{}" contains NULL values)", column.name,
                  definition_->name);
    }
    altered.totals_.push_back(std::move(totals));
  }
  return altered;
}

TableSnapshot TableSnapshot::Appended(std::span<const NewTablet> tablets) const {
  if (tablet_count_ + tablets.size() > std::numeric_limits<TabletPosition>::max()) {
    throw Error(sqlstate::kLimitExceeded, "table \"{}\" has too many tablets", definition_->name);
  }
  TableSnapshot appended = *this;
  for (const NewTablet& tablet : tablets) {
    const format::TabletSummary& summary = tablet.record->summary;
    appended.rows_ += summary.rows;
    appended.file_bytes_ += summary.file_bytes;
    for (size_t column = 0; column < totals_.size(); ++column) {
      appended.totals_[column].AddTablet(definition_->columns[column], summary);
    }
  }
  for (ColumnTotals& totals : appended.totals_) {
    if (!totals.statistics.has_values) continue;
    totals.statistics.distinct_estimate = std::max<uint64_t>(std::min(totals.distinct.Estimate(), appended.rows_), 1);
  }
  for (size_t done = 0; done < tablets.size(); done += kMostTabletsInRun) {
    appended.AppendRun(tablets.subspan(done, std::min(kMostTabletsInRun, tablets.size() - done)));
  }
  return appended;
}

// The new run takes in the last runs that are less than twice its size, as a binary counter carries.
void TableSnapshot::AppendRun(std::span<const NewTablet> tablets) {
  size_t size = tablets.size();
  size_t kept = runs_.size();
  for (; kept > 0; --kept) {
    const size_t previous = runs_[kept - 1]->Tablets().size();
    if (previous >= 2 * size || previous + size > kMostTabletsInRun) break;
    size += previous;
  }
  auto run = std::make_shared<const TabletRun>(*definition_, std::span(runs_).subspan(kept), tablets);
  tablet_count_ += tablets.size();
  runs_.resize(kept);
  runs_.push_back(std::move(run));
  run_starts_.resize(kept);
  run_starts_.push_back(static_cast<TabletPosition>(tablet_count_ - size));
}

void TableSnapshot::ReleaseFiles() const {
  for (const auto& run : runs_) {
    for (const TabletRun::Tablet& tablet : run->Tablets()) tablet.file->SetLive(false);
  }
}

}  // namespace fulmar::catalog
