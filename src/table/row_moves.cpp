#include "table/row_moves.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/struct_codec.h"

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

RowMoves::RowMoves(std::string_view encoded) {
  ByteReader reader(encoded);
  table_ = reader.Number();
  sources_ = codec::Take<std::vector<Source>>(reader);
  destinations_ = codec::Take<std::vector<Destination>>(reader);
}

std::string RowMoves::Encode() const {
  return EncodeFields(table_) + EncodeFields(sources_) + EncodeFields(destinations_);
}

std::optional<catalog::TabletId> RowMoves::FirstTablet() const {
  return destinations_.empty() ? std::nullopt : std::optional(destinations_.front().tablet);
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
  const catalog::TableId table = moves.Table();
  Push({table, std::make_shared<const RowMoves>(std::move(moves))});
}

void MoveHistory::AddRemote(catalog::TableId table, std::function<Moves()> fetch) {
  Push({table, nullptr, std::move(fetch)});
}

void MoveHistory::Push(Entry entry) {
  constexpr size_t kMostMoves = 256;
  const auto bytes_of = [](const Entry& each) { return each.moves ? each.moves->MemoryBytes() : 0; };
  const std::scoped_lock lock(mutex_);
  entries_.push_back(std::move(entry));
  size_t bytes = 0;
  for (const Entry& each : entries_) bytes += bytes_of(each);
  while ((bytes > most_bytes_ && entries_.size() > 1) || entries_.size() > kMostMoves) {
    bytes -= bytes_of(entries_.front());
    entries_.pop_front();
  }
}

MoveHistory::Moves MoveHistory::Find(catalog::TabletId first_tablet) const {
  const std::scoped_lock lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.moves && entry.moves->FirstTablet() == first_tablet) return entry.moves;
  }
  return nullptr;
}

// Without one of them, its rows keep addresses that the table no longer has.
std::vector<MoveHistory::Moves> MoveHistory::MovesOf(catalog::TableId table) const {
  std::vector<Moves> found;
  for (Entry& entry : entries_) {
    if (entry.table != table) continue;
    if (entry.fetch) {
      Moves fetched = std::exchange(entry.fetch, nullptr)();
      const std::scoped_lock lock(mutex_);
      entry.moves = std::move(fetched);
    }
    if (entry.moves) found.push_back(entry.moves);
  }
  return found;
}

std::vector<RowsDeleted> MoveHistory::Follow(const catalog::TableSnapshot& table,
                                             std::span<const RowsDeleted> deletions) const {
  const catalog::TableId id = table.Definition().id;
  std::vector<RowsDeleted> followed;
  DeletionBuilder moved(id);
  std::optional<std::vector<Moves>> history;
  const auto follow = [&](RowAddress row) {
    if (!history) history = MovesOf(id);
    for (const Moves& moves : *history) {
      const std::optional<RowAddress> next = moves->Follow(row);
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
