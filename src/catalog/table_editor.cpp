#include "catalog/table_editor.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "catalog/buffer_segment.h"
#include "catalog/tablet_memo.h"

namespace fulmar::catalog {
namespace {

// This many segments of one size class are joined into one of the next. A row is then copied a few times in all, and a
// reader meets a few segments of each class.
constexpr size_t kSegmentsJoined = 4;
// Smaller segments are always joined, since copying them costs less than visiting them.
constexpr size_t kTinySegmentBytes = size_t{16} << 10;
// Bounds how long one commit takes to join segments, and one query to encode the result.
constexpr size_t kMostJoinedBytes = size_t{8} << 20;

int SizeClass(size_t bytes) { return static_cast<int>(std::bit_width(bytes / kTinySegmentBytes) + 1) / 2; }

}  // namespace

RowSet::Builder& TableEditor::DeadIn(TabletPosition tablet) {
  const auto found = dead_.find(tablet);
  return found != dead_.end() ? found->second : dead_.emplace(tablet, table_.Dead(tablet)).first->second;
}

void TableEditor::Kill(std::span<const RowPlace> rows) {
  TabletMemo dead([this](TabletPosition tablet) { return &DeadIn(tablet); });
  for (const RowPlace row : rows) dead[row.tablet]->Add(row.row);
}

size_t TableEditor::Kill(RowAddress row) {
  const std::optional<RowPlace> place = table_.Locate(row);
  return place ? DeadIn(place->tablet).Add(place->row) : 0;
}

size_t TableEditor::Kill(const RowsDeleted& rows) {
  if (rows.origin.tablet != kBuffer) {
    const std::optional<RowPlace> first = table_.Locate(rows.origin);
    if (!first) return 0;
    if (rows.rows.End() > table_.TabletRows(first->tablet)) {
      throw Error(sqlstate::kCorruptData, "a deleted row lies past the end of tablet {}", rows.origin.tablet);
    }
    return DeadIn(first->tablet).Add(rows.rows);
  }
  size_t killed = 0;
  rows.rows.ForEach([&](size_t row) { killed += Kill(RowAddress{kBuffer, rows.origin.row + row}); });
  return killed;
}

void TableEditor::KillInCatalog(const RowsDeleted& rows) {
  Kill(rows);
  const std::optional<RowPlace> first = table_.Locate(rows.origin);
  if (rows.origin.tablet == kBuffer || !first) return;
  std::shared_ptr<const RowSet>& recorded = EntryOf(first->tablet).in_catalog;
  RowSet::Builder all(recorded ? *recorded : RowSet());
  all.Add(rows.rows);
  recorded = std::make_shared<const RowSet>(std::move(all).Build());
}

TableSnapshot::DeadInTablet& TableEditor::EntryOf(TabletPosition tablet) {
  const auto found = std::ranges::lower_bound(table_.dead_, tablet, {}, &TableSnapshot::DeadInTablet::tablet);
  if (found != table_.dead_.end() && found->tablet == tablet) return *found;
  return *table_.dead_.insert(found, {tablet, std::make_shared<const RowSet>()});
}

void TableEditor::ApplyKills() {
  const size_t stored = table_.StoredTabletCount();
  for (auto& [tablet, builder] : dead_) {
    auto rows = std::make_shared<const RowSet>(std::move(builder).Build());
    const size_t killed = rows->Count() - table_.Dead(tablet).Count();
    table_.rows_ -= killed;
    table_.dead_rows_ += killed;
    if (tablet >= stored) {
      table_.buffer_[tablet - stored].dead = std::move(rows);
      continue;
    }
    TableSnapshot::DeadInTablet& entry = EntryOf(tablet);
    if (entry.in_catalog && entry.in_catalog->Count() == rows->Count()) entry.in_catalog = rows;
    entry.rows = std::move(rows);
  }
}

TableSnapshot TableEditor::Finish() && {
  ApplyKills();
  ++table_.version_;
  return std::move(table_);
}

TableSnapshot TableEditor::Finish(std::vector<format::Column> rows, uint64_t first_joinable) && {
  ApplyKills();
  ++table_.version_;
  const size_t count = rows.front().Rows();
  if (count == 0) return std::move(table_);
  table_.buffer_.push_back(
      {table_.buffer_end_, std::make_shared<const BufferSegment>(table_.definition_, std::move(rows))});
  table_.buffer_end_ += count;
  table_.rows_ += count;
  if (const size_t first = FirstToJoin(first_joinable); first + 1 < table_.buffer_.size()) JoinFrom(first);
  return std::move(table_);
}

// One join takes in all that a cascade of smaller ones would.
size_t TableEditor::FirstToJoin(uint64_t first_joinable) const {
  const auto& buffer = table_.buffer_;
  size_t first = buffer.size() - 1;
  size_t joined_bytes = buffer.back().segment->MemoryBytes();
  size_t bytes = joined_bytes;
  for (size_t next = first; next-- > 0;) {
    const BufferSegment& segment = *buffer[next].segment;
    bytes += segment.MemoryBytes();
    const bool adjoins = buffer[next].first_row + segment.Rows() == buffer[next + 1].first_row;
    if (!adjoins || buffer[next].first_row < first_joinable || &segment.Definition() != table_.definition_.get() ||
        bytes > kMostJoinedBytes || SizeClass(segment.MemoryBytes()) > SizeClass(joined_bytes)) {
      break;
    }
    if (bytes <= kTinySegmentBytes || first - next + 1 == kSegmentsJoined) {
      first = next;
      joined_bytes = bytes;
    }
  }
  return first;
}

void TableEditor::JoinFrom(size_t first) {
  auto& buffer = table_.buffer_;
  std::vector<const BufferSegment*> segments;
  RowSet::Builder dead;
  for (const TableSnapshot::Buffered& buffered : std::span(buffer).subspan(first)) {
    segments.push_back(buffered.segment.get());
    const size_t shift = buffered.first_row - buffer[first].first_row;
    if (buffered.dead) buffered.dead->ForEach([&](size_t row) { dead.Add(row + shift); });
  }
  buffer[first].segment = std::make_shared<const BufferSegment>(segments);
  buffer[first].dead = std::make_shared<const RowSet>(std::move(dead).Build());
  buffer.resize(first + 1);
}

}  // namespace fulmar::catalog
