#include "catalog/table_snapshot.h"

#include <algorithm>

#include "base/error.h"
#include "catalog/buffer_segment.h"
#include "catalog/stored_tablets.h"
#include "catalog/tablet_files.h"
#include "format/tablet_reader.h"

namespace fulmar::catalog {
namespace {

const RowSet kNoRows;

bool MayMatch(const TableDefinition& table, const BufferSegment& segment, const Condition& condition) {
  if (condition.subject != Condition::Subject::kColumn || table.FindColumn(condition.index) == nullptr) return true;
  const format::ColumnSummary* column = FindSummary(segment.Summary(), condition.index);
  if (column == nullptr || (condition.values.accepts_null && column->null_count > 0)) return true;
  if (!column->has_bounds) return column->null_count < segment.Rows();
  return condition.values.Overlaps(column->minimum, column->maximum);
}

}  // namespace

TableSnapshot::TableSnapshot(TableDefinition definition)
    : definition_(std::make_shared<const TableDefinition>(std::move(definition))),
      stored_(std::make_shared<const StoredTablets>(std::vector<ColumnTotals>(definition_->columns.size()))) {}

uint64_t TableSnapshot::FileBytes() const { return stored_->FileBytes(); }

size_t TableSnapshot::StoredTabletCount() const { return stored_->Count(); }

ColumnStatistics TableSnapshot::Statistics(format::ColumnId column, const format::ColumnPath& path) const {
  const ColumnDefinition* found = definition_->FindColumn(column);
  if (found == nullptr) {
    throw Error(sqlstate::kUndefinedColumn, "table \"{}\" has no column {}", definition_->name, column);
  }
  const ColumnTotals& stored = stored_->Totals(found - definition_->columns.data());
  if (buffer_.empty()) return stored.StatisticsAt(path);
  ColumnTotals totals = stored;
  for (const Buffered& buffered : buffer_) totals.Add(*found, buffered.segment->Summary());
  if (totals.distinct != stored.distinct || stored.statistics.distinct_estimate == 0) {
    totals.EstimateDistinct(rows_ + dead_rows_);
  }
  return totals.StatisticsAt(path);
}

std::vector<TabletPosition> TableSnapshot::Prune(std::span<const Condition> conditions) const {
  std::vector<TabletPosition> survivors;
  stored_->Prune(*definition_, conditions, survivors);
  for (auto position = static_cast<TabletPosition>(stored_->Count()); const Buffered& buffered : buffer_) {
    const auto may_match = [&](const Condition& test) { return MayMatch(*definition_, *buffered.segment, test); };
    if (std::ranges::all_of(conditions, may_match)) survivors.push_back(position);
    ++position;
  }
  if (dead_rows_ > 0) {
    std::erase_if(survivors, [&](TabletPosition tablet) { return Dead(tablet).Count() == TabletRows(tablet); });
  }
  if (is_wanted_) std::erase_if(survivors, std::not_fn(std::cref(is_wanted_)));
  return survivors;
}

uint64_t TableSnapshot::TabletRows(TabletPosition tablet) const {
  const BufferSegment* segment = Segment(tablet);
  return segment != nullptr ? segment->Rows() : stored_->At(tablet).rows;
}

const RowSet& TableSnapshot::Dead(TabletPosition tablet) const {
  if (tablet >= stored_->Count()) {
    const auto& dead = buffer_[tablet - stored_->Count()].dead;
    return dead ? *dead : kNoRows;
  }
  const auto found = std::ranges::lower_bound(dead_, tablet, {}, &DeadInTablet::tablet);
  return found != dead_.end() && found->tablet == tablet ? *found->rows : kNoRows;
}

std::shared_ptr<const format::TabletReader> TableSnapshot::Open(TabletPosition tablet) const {
  const BufferSegment* segment = Segment(tablet);
  return segment != nullptr ? segment->Encoded() : stored_->At(tablet).file->Open();
}

const BufferSegment* TableSnapshot::Segment(TabletPosition tablet) const {
  return tablet < stored_->Count() ? nullptr : buffer_[tablet - stored_->Count()].segment.get();
}

RowAddress TableSnapshot::Origin(TabletPosition tablet) const {
  if (tablet < stored_->Count()) return {stored_->At(tablet).id, 0};
  return {kBuffer, buffer_[tablet - stored_->Count()].first_row};
}

std::optional<RowPlace> TableSnapshot::Locate(RowAddress address) const {
  std::optional<TabletPosition> tablet;
  if (address.tablet != kBuffer) {
    tablet = stored_->Find(address.tablet);
  } else if (const auto past = std::ranges::upper_bound(buffer_, address.row, {}, &Buffered::first_row);
             past != buffer_.begin()) {
    tablet = stored_->Count() + (past - buffer_.begin()) - 1;
    address.row -= std::prev(past)->first_row;
  }
  if (!tablet || address.row >= TabletRows(*tablet)) return std::nullopt;
  return RowPlace{*tablet, static_cast<uint32_t>(address.row)};
}

size_t TableSnapshot::BufferBytes() const {
  size_t bytes = 0;
  for (const Buffered& buffered : buffer_) bytes += buffered.segment->MemoryBytes();
  return bytes;
}

std::vector<std::pair<TabletId, RowSet>> TableSnapshot::DeadOnlyInLog() const {
  std::vector<std::pair<TabletId, RowSet>> found;
  for (const DeadInTablet& dead : dead_) {
    const RowSet& recorded = dead.in_catalog ? *dead.in_catalog : kNoRows;
    if (recorded.Count() < dead.rows->Count())
      found.emplace_back(stored_->At(dead.tablet).id, dead.rows->Without(recorded));
  }
  return found;
}

TableSnapshot TableSnapshot::Altered(TableDefinition definition) const {
  TableSnapshot altered = *this;
  altered.definition_ = std::make_shared<const TableDefinition>(std::move(definition));
  altered.stored_ = stored_->Altered(*definition_, *altered.definition_);
  return altered;
}

TableSnapshot TableSnapshot::Only(std::function<bool(TabletPosition)> is_wanted) const {
  TableSnapshot part = *this;
  part.is_wanted_ = std::move(is_wanted);
  return part;
}

TableSnapshot TableSnapshot::Appended(std::span<const NewTablet> tablets) const {
  TableSnapshot appended = *this;
  appended.stored_ = stored_->Appended(*definition_, tablets);
  appended.rows_ += appended.stored_->Rows() - stored_->Rows();
  ++appended.version_;
  return appended;
}

TableSnapshot TableSnapshot::WithoutTablets(std::span<const TabletId> tablets) const {
  TableSnapshot rest = *this;
  for (const TabletId id : tablets) {
    const std::optional<TabletPosition> tablet = stored_->Find(id);
    if (!tablet) throw Error(sqlstate::kConflict, "a tablet of table \"{}\" has been replaced", definition_->name);
    rest.rows_ -= TabletRows(*tablet) - Dead(*tablet).Count();
    rest.dead_rows_ -= Dead(*tablet).Count();
  }
  std::vector<TabletId> removed(tablets.begin(), tablets.end());
  std::ranges::sort(removed);
  rest.stored_ = stored_->Without(*definition_, removed);
  if (definition_->IsExternal()) ++rest.version_;
  rest.dead_.clear();
  for (const DeadInTablet& dead : dead_) {
    const std::optional<TabletPosition> tablet = rest.stored_->Find(stored_->At(dead.tablet).id);
    if (tablet) rest.dead_.push_back({*tablet, dead.rows, dead.in_catalog});
  }
  return rest;
}

TableSnapshot TableSnapshot::WithoutBuffered(uint64_t begin, uint64_t end) const {
  TableSnapshot rest = *this;
  rest.buffer_.clear();
  if (begin <= buffer_start_) rest.buffer_start_ = std::max(buffer_start_, end);
  rest.buffer_end_ = std::max(buffer_end_, end);
  for (const Buffered& buffered : buffer_) {
    const uint64_t first = buffered.first_row;
    const size_t size = buffered.segment->Rows();
    const format::RowRange cut{std::clamp(begin, first, first + size) - first,
                               std::clamp(end, first, first + size) - first};
    if (cut.Size() == 0) {
      rest.buffer_.push_back(buffered);
      continue;
    }
    size_t dead = buffered.dead ? buffered.dead->Count() : 0;
    for (const format::RowRange kept : {format::RowRange{0, cut.begin}, format::RowRange{cut.end, size}}) {
      if (kept.Size() > 0) dead -= rest.buffer_.emplace_back(Slice(buffered, kept)).dead->Count();
    }
    rest.rows_ -= cut.Size() - dead;
    rest.dead_rows_ -= dead;
  }
  return rest;
}

TableSnapshot::Buffered TableSnapshot::Slice(const Buffered& buffered, format::RowRange rows) {
  RowSet::Builder dead;
  (buffered.dead ? *buffered.dead : kNoRows).ForEach([&](size_t row) {
    if (row >= rows.begin && row < rows.end) dead.Add(row - rows.begin);
  });
  return {buffered.first_row + rows.begin, buffered.segment->Slice(rows),
          std::make_shared<const RowSet>(std::move(dead).Build())};
}

}  // namespace fulmar::catalog
