#include "table/row_moves.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"

namespace fulmar::table {

using catalog::RowAddress;
using catalog::RowsDeleted;

Error RowConflict(const catalog::TableSnapshot& table) {
  return {sqlstate::kConflict, "another transaction changed a row of table \"{}\" that this one changes",
          table.Definition().name};
}

RowMoves::RowMoves(const catalog::TableSnapshot& table, std::span<const catalog::TabletPosition> sources,
                   Rewritten rewritten)
    : table_(table.Definition().id) {
  for (size_t source = 0; source < sources.size(); ++source) {
    sources_.push_back({table.Origin(sources[source]), std::move(rewritten.places[source])});
  }
  std::ranges::sort(sources_, {}, &Source::origin);
  uint32_t place = 0;
  for (const catalog::TabletRecord& tablet : rewritten.tablets) {
    destinations_.push_back({place, tablet.id});
    place += static_cast<uint32_t>(tablet.summary.rows);
  }
}

size_t RowMoves::MemoryBytes() const {
  size_t bytes = sizeof(*this);
  for (const Source& source : sources_) bytes += sizeof(source) + source.places.size() * sizeof(uint32_t);
  return bytes;
}

std::optional<RowAddress> RowMoves::Follow(RowAddress row) const {
  const auto past = std::ranges::upper_bound(sources_, row, {}, &Source::origin);
  if (past == sources_.begin()) return row;
  const Source& source = *std::prev(past);
  if (source.origin.tablet != row.tablet || row.row - source.origin.row >= source.places.size()) return row;
  const uint32_t place = source.places[row.row - source.origin.row];
  if (place == Rewritten::kDropped) return std::nullopt;
  const Destination& to = *std::prev(std::ranges::upper_bound(destinations_, place, {}, &Destination::first_place));
  return RowAddress{to.tablet, place - to.first_place};
}

void MoveHistory::Add(RowMoves moves) {
  constexpr size_t kMostMoves = 256;
  bytes_ += moves.MemoryBytes();
  moves_.push_back(std::move(moves));
  while ((bytes_ > most_bytes_ && moves_.size() > 1) || moves_.size() > kMostMoves) {
    bytes_ -= moves_.front().MemoryBytes();
    moves_.pop_front();
  }
}

std::vector<RowsDeleted> MoveHistory::Follow(const catalog::TableSnapshot& table,
                                             std::span<const RowsDeleted> deletions) const {
  const catalog::TableId id = table.Definition().id;
  std::vector<RowsDeleted> followed;
  DeletionBuilder moved(id);
  const auto follow = [&](RowAddress row) {
    for (const RowMoves& moves : moves_) {
      const std::optional<RowAddress> next = moves.Table() == id ? moves.Follow(row) : row;
      if (!next) throw RowConflict(table);
      row = *next;
    }
    if (!table.Locate(row)) {
      throw Error(sqlstate::kConflict, "table \"{}\" has been rewritten too much since this transaction began",
                  table.Definition().name);
    }
    moved.Add(row);
  };
  for (const RowsDeleted& deletion : deletions) {
    const RowAddress origin = deletion.origin;
    if (table.Locate(origin)) {
      followed.push_back(deletion);
      continue;
    }
    // A flush may have taken only the start of a segment.
    catalog::RowSet::Builder still_buffered;
    deletion.rows.ForEach([&](size_t row) {
      if (origin.tablet == catalog::kBuffer && origin.row + row >= table.BufferStart()) {
        still_buffered.Add(row);
      } else {
        follow({origin.tablet, origin.row + row});
      }
    });
    catalog::RowSet rest = std::move(still_buffered).Build();
    if (rest.Count() > 0) followed.push_back({id, origin, std::move(rest)});
  }
  std::ranges::move(std::move(moved).Build(), std::back_inserter(followed));
  return followed;
}

std::vector<RowsDeleted> DeletionBuilder::Build() && {
  std::vector<RowsDeleted> deletions;
  deletions.reserve(rows_.size());
  for (auto& [tablet, rows] : rows_) deletions.push_back({table_, {tablet, 0}, std::move(rows).Build()});
  return deletions;
}

}  // namespace fulmar::table
