#include "catalog/tablet_run.h"

#include <algorithm>
#include <numeric>

#include "catalog/tablet_files.h"

namespace fulmar::catalog {
namespace {

using Members = std::span<const TabletRun::Member>;

ZoneArray PartitionZones(size_t level, Members earlier, std::span<const NewTablet> added) {
  std::vector<Zone> zones;
  zones.reserve(earlier.size() + added.size());
  for (const auto& [run, index] : earlier) zones.push_back(run->PartitionZone(index, level));
  for (const NewTablet& tablet : added) zones.push_back(Zone::OfPartition(tablet.record->partition.at(level)));
  return ZoneArray(zones);
}

ZoneArray ColumnZones(const ColumnDefinition& column, Members earlier, std::span<const NewTablet> added) {
  const Zone backfill = Zone::OfBackfill(column);
  std::vector<Zone> zones;
  zones.reserve(earlier.size() + added.size());
  for (const auto& [run, index] : earlier) zones.push_back(run->ColumnZone(index, column));
  for (const NewTablet& tablet : added) {
    const format::ColumnSummary* stored = FindSummary(tablet.record->summary, column.id);
    const Zone missing = tablet.record->external ? Zone{.has_nulls = true, .has_values = true} : backfill;
    zones.push_back(stored != nullptr ? Zone::OfColumn(*stored, tablet.record->summary.rows) : missing);
  }
  return ZoneArray(zones);
}

}  // namespace

NewTablet NewTablet::OfExternal(const TabletRecord& record) {
  return {&record, std::make_shared<TabletFile>(record.file, record.external.value())};
}

TabletRun::TabletRun(const TableDefinition& table, Members earlier, std::span<const NewTablet> added) {
  tablets_.reserve(earlier.size() + added.size());
  for (const auto& [run, index] : earlier) tablets_.push_back(run->tablets_[index]);
  for (const auto& [record, file] : added) {
    tablets_.push_back({record->id, record->summary.rows, record->summary.file_bytes, file});
  }
  for (size_t covered = 1; covered < tablets_.size(); covered *= kFanOut) ++top_level_;

  for (size_t level = 0; level < table.partition_by.size(); ++level) {
    partitions_.push_back({PartitionZones(level, earlier, added)});
  }
  for (const ColumnDefinition& column : table.columns) {
    column_ids_.push_back(column.id);
    columns_.push_back({ColumnZones(column, earlier, added)});
  }
  FindKeyOrder(table);
  for (Dimension& dimension : partitions_) GrowTrees(dimension);
  for (Dimension& dimension : columns_) GrowTrees(dimension);
}

const TabletRun::Dimension* TabletRun::Column(format::ColumnId column) const {
  const auto found = std::ranges::find(column_ids_, column);
  return found == column_ids_.end() ? nullptr : &columns_[found - column_ids_.begin()];
}

Zone TabletRun::ColumnZone(uint32_t index, const ColumnDefinition& column) const {
  const Dimension* stored = Column(column.id);
  return stored != nullptr ? stored->zones.At(PlaceOf(index)) : Zone::OfBackfill(column);
}

void TabletRun::FindKeyOrder(const TableDefinition& table) {
  std::vector<const ZoneCells*> keys;
  keys.reserve(partitions_.size() + 1);
  for (const Dimension& level : partitions_) keys.push_back(&level.zones.Cells());
  if (!table.sorted_by.empty()) keys.push_back(&Column(table.sorted_by.front())->zones.Cells());
  const auto precedes = [&](uint32_t left, uint32_t right) {
    for (const ZoneCells* key : keys) {
      if (key->Minimum(left) != key->Minimum(right)) return key->Minimum(left) < key->Minimum(right);
    }
    return left < right;
  };
  std::vector<uint32_t> order(tablets_.size());
  std::iota(order.begin(), order.end(), 0);
  if (std::ranges::is_sorted(order, precedes)) return;
  std::ranges::sort(order, precedes);
  indexes_ = std::move(order);
  places_.resize(indexes_.size());
  for (uint32_t place = 0; place < indexes_.size(); ++place) places_[indexes_[place]] = place;
}

void TabletRun::GrowTrees(Dimension& dimension) const {
  if (OrdersDiffer()) dimension.zones.Reorder(indexes_);
  for (size_t level = 0; level < top_level_; ++level) {
    dimension.trees[kKeyOrder].push_back(dimension.Level(kKeyOrder, level).Summarize(kFanOut, {}));
    if (!OrdersDiffer()) continue;
    const auto order = level == 0 ? std::span(places_) : std::span<const uint32_t>();
    dimension.trees[kCommitOrder].push_back(dimension.Level(kCommitOrder, level).Summarize(kFanOut, order));
  }
}

}  // namespace fulmar::catalog
