#include "engine/read_ahead.h"

#include <algorithm>

#include "catalog/stored_tablets.h"
#include "catalog/tablet_files.h"

namespace fulmar::engine {
namespace {

// For each cold tablet but the first, which may be all that a LIMIT or a search for one row reads.
constexpr size_t kTabletsAheadForEach = 8;
constexpr size_t kMostTabletsAhead = 256;

// How many of the first tablets may be fetched at once without pushing each other out of the cache.
size_t CountThatFit(const catalog::TableSnapshot& table, std::span<const catalog::TabletPosition> tablets) {
  uint64_t bytes = 0;
  size_t count = 0;
  for (; count < std::min(tablets.size(), kMostTabletsAhead); ++count) {
    if (tablets[count] >= table.StoredTabletCount()) break;
    const auto& tablet = table.Stored()->At(tablets[count]);
    bytes += tablet.bytes;
    if (bytes > tablet.file->Prefetching().BytesAhead()) break;
  }
  return count;
}

}  // namespace

void ReadAhead::Note(const catalog::TableSnapshot& table, std::span<const catalog::TabletPosition> tablets,
                     size_t begun, std::span<const format::ColumnId> columns) {
  const size_t room = CountThatFit(table, tablets.subspan(begun));
  std::map<size_t, std::vector<format::ColumnId>> wanted;
  for (const format::ColumnId column : columns) {
    Streak& streak = streaks_[column];
    if (begun - streak.start > 2 * streak.cold_tablets) streak = {.start = begun, .asked_end = streak.asked_end};
    const size_t end = begun + std::min(room, kTabletsAheadForEach * streak.cold_tablets++);
    for (size_t index = std::max(begun, streak.asked_end); index < end; ++index) wanted[index].push_back(column);
    streak.asked_end = std::max(streak.asked_end, end);
  }
  for (auto& [index, ids] : wanted) {
    const auto& file = table.Stored()->At(tablets[index]).file;
    file->Prefetching().Fetch(file, std::move(ids));
  }
}

}  // namespace fulmar::engine
