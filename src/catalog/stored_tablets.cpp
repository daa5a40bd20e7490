#include "catalog/stored_tablets.h"

#include <algorithm>
#include <limits>
#include <map>

#include "base/error.h"
#include "catalog/pruner.h"
#include "format/column_reader.h"

namespace fulmar::catalog {
namespace {

std::string CommonPrefix(const ColumnStatistics& statistics) {
  const auto* least = std::get_if<std::string>(&statistics.minimum);
  if (!statistics.has_bounds || least == nullptr) return {};
  return {least->begin(), std::ranges::mismatch(*least, std::get<std::string>(statistics.maximum)).in1};
}

int64_t LayerKey(std::string_view prefix, const KeyView& key) {
  const auto* text = std::get_if<std::string_view>(&key);
  return text != nullptr ? format::ZoneKey(prefix, *text) : std::get<int64_t>(key);
}

// Taking the tablets by their lowest keys, and each to a layer that ends before it, gives the fewest layers.
KeyLayers FindLayers(const StoredTablets& tablets, const TableDefinition& table) {
  const size_t key = table.PositionOf(table.primary_key.front());
  KeyLayers found{.prefix = CommonPrefix(tablets.Totals(key).statistics)};
  std::vector<std::tuple<int64_t, int64_t, TabletPosition>> ranges;
  for (TabletPosition tablet = 0; tablet < tablets.Count(); ++tablet) {
    const Zone zone = tablets.ColumnZone(tablet, table.columns[key]);
    ranges.emplace_back(LayerKey(found.prefix, zone.minimum), LayerKey(found.prefix, zone.maximum), tablet);
  }
  std::ranges::sort(ranges);
  std::multimap<int64_t, size_t> layer_ends;
  for (const auto& [lowest, highest, tablet] : ranges) {
    const auto past = layer_ends.lower_bound(lowest);
    const size_t number =
        past == layer_ends.begin() ? found.layers.size() : layer_ends.extract(std::prev(past)).mapped();
    if (number == found.layers.size()) found.layers.emplace_back();
    layer_ends.emplace(highest, number);
    KeyLayer& layer = found.layers[number];
    layer.lowest.push_back(lowest);
    layer.highest.push_back(highest);
    layer.positions.push_back(tablet);
    layer.files.push_back(tablets.At(tablet).file.get());
  }
  // A key is most likely to be in the largest layer.
  std::ranges::stable_sort(found.layers, std::greater(), [](const KeyLayer& layer) { return layer.files.size(); });
  return found;
}

}  // namespace

std::pair<const TabletRun&, uint32_t> StoredTablets::RunOf(TabletPosition tablet) const {
  const auto run = static_cast<size_t>(std::ranges::upper_bound(run_starts_, tablet) - run_starts_.begin()) - 1;
  return {*runs_[run], tablet - run_starts_[run]};
}

const TabletRun::Tablet& StoredTablets::At(TabletPosition tablet) const {
  const auto [run, index] = RunOf(tablet);
  return run.Tablets()[index];
}

std::optional<TabletPosition> StoredTablets::Find(TabletId id) const {
  std::call_once(finding_positions_, [&] {
    for (TabletPosition tablet = 0; tablet < count_; ++tablet) positions_.emplace(At(tablet).id, tablet);
  });
  const auto found = positions_.find(id);
  return found == positions_.end() ? std::nullopt : std::optional(found->second);
}

Zone StoredTablets::PartitionZone(TabletPosition tablet, size_t level) const {
  const auto [run, index] = RunOf(tablet);
  return run.PartitionZone(index, level);
}

Zone StoredTablets::ColumnZone(TabletPosition tablet, const ColumnDefinition& column) const {
  const auto [run, index] = RunOf(tablet);
  return run.ColumnZone(index, column);
}

void StoredTablets::Prune(const TableDefinition& table, std::span<const Condition> conditions,
                          std::vector<TabletPosition>& survivors) const {
  Pruner pruner(table, conditions);
  for (size_t run = 0; run < runs_.size(); ++run) pruner.Search(*runs_[run], run_starts_[run], survivors);
}

const KeyLayers& StoredTablets::Layers(const TableDefinition& table) const {
  std::call_once(finding_layers_, [&] { layers_ = FindLayers(*this, table); });
  return layers_;
}

std::shared_ptr<StoredTablets> StoredTablets::Copy() const {
  auto copy = std::make_shared<StoredTablets>(totals_);
  for (const auto& run : runs_) copy->AddRun(run);
  copy->rows_ = rows_;
  copy->file_bytes_ = file_bytes_;
  return copy;
}

StoredTablets::Pointer StoredTablets::Altered(const TableDefinition& before, const TableDefinition& after) const {
  const auto altered = Copy();
  altered->totals_.clear();
  for (const ColumnDefinition& column : after.columns) {
    const bool is_new = before.FindColumn(column.id) == nullptr;
    altered->totals_.push_back(is_new ? ColumnTotals{} : totals_[before.PositionOf(column.id)]);
    if (is_new && rows_ > 0) altered->totals_.back().AddBackfill(column);
  }
  return altered;
}

StoredTablets::Pointer StoredTablets::Appended(const TableDefinition& table, std::span<const NewTablet> tablets) const {
  if (count_ + tablets.size() > std::numeric_limits<TabletPosition>::max() / 2) {
    throw Error(sqlstate::kLimitExceeded, "table \"{}\" has too many tablets", table.name);
  }
  const auto appended = Copy();
  for (const NewTablet& tablet : tablets) {
    const format::TabletSummary& summary = tablet.record->summary;
    appended->rows_ += summary.rows;
    appended->file_bytes_ += summary.file_bytes;
    for (size_t column = 0; column < totals_.size(); ++column) {
      appended->totals_[column].Add(table.columns[column], summary);
    }
  }
  for (ColumnTotals& totals : appended->totals_) totals.EstimateDistinct(appended->rows_);
  for (size_t done = 0; done < tablets.size(); done += kMostTabletsInRun) {
    appended->AppendRun(table, tablets.subspan(done, std::min(kMostTabletsInRun, tablets.size() - done)));
  }
  return appended;
}

StoredTablets::Pointer StoredTablets::Without(const TableDefinition& table, std::span<const TabletId> removed) const {
  auto rest = std::make_shared<StoredTablets>(totals_);
  rest->rows_ = rows_;
  rest->file_bytes_ = file_bytes_;
  for (const auto& run : runs_) {
    std::vector<TabletRun::Member> kept;
    for (uint32_t index = 0; const TabletRun::Tablet& tablet : run->Tablets()) {
      if (std::ranges::binary_search(removed, tablet.id)) {
        rest->rows_ -= tablet.rows;
        rest->file_bytes_ -= tablet.bytes;
      } else {
        kept.push_back({run.get(), index});
      }
      ++index;
    }
    if (kept.size() == run->Tablets().size()) {
      rest->AddRun(run);
    } else if (!kept.empty()) {
      rest->AddRun(std::make_shared<const TabletRun>(table, kept, std::span<const NewTablet>()));
    }
  }
  return rest;
}

void StoredTablets::AddRun(std::shared_ptr<const TabletRun> run) {
  run_starts_.push_back(static_cast<TabletPosition>(count_));
  count_ += run->Tablets().size();
  runs_.push_back(std::move(run));
}

// The new run takes in the last runs that are less than twice its size, as a binary counter carries.
void StoredTablets::AppendRun(const TableDefinition& table, std::span<const NewTablet> tablets) {
  size_t size = tablets.size();
  size_t kept = runs_.size();
  for (; kept > 0; --kept) {
    const size_t previous = runs_[kept - 1]->Tablets().size();
    if (previous >= 2 * size || previous + size > kMostTabletsInRun) break;
    size += previous;
  }
  std::vector<TabletRun::Member> earlier;
  for (const auto& run : std::span(runs_).subspan(kept)) {
    for (uint32_t index = 0; index < run->Tablets().size(); ++index) earlier.push_back({run.get(), index});
  }
  auto run = std::make_shared<const TabletRun>(table, earlier, tablets);
  count_ -= earlier.size();
  runs_.resize(kept);
  run_starts_.resize(kept);
  AddRun(std::move(run));
}

}  // namespace fulmar::catalog
