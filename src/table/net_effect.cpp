#include "table/net_effect.h"

#include <algorithm>
#include <numeric>

#include "catalog/buffer_segment.h"
#include "catalog/row_finder.h"
#include "table/rewrite.h"
#include "table/table_write.h"

namespace fulmar::table {
namespace {

using catalog::TableSnapshot;
using catalog::TabletPosition;

void RequireFreeKeysOf(const TableSnapshot& own, TabletPosition tablet, const TableSnapshot& latest) {
  const auto found = catalog::FindKeysOf(latest, *own.Open(tablet), LiveRowNumbers(own, tablet));
  if (std::ranges::any_of(found, [](const auto& row) { return row.has_value(); })) throw RowConflict(latest);
}

}  // namespace

NetEffect::NetEffect(const TableSnapshot* base, const TableSnapshot& own) {
  for (TabletPosition tablet = 0; tablet < own.TabletCount(); ++tablet) {
    const catalog::RowSet& dead = own.Dead(tablet);
    if (dead.Count() == 0) continue;
    const catalog::RowAddress origin = own.Origin(tablet);
    const std::optional<catalog::RowPlace> old = base != nullptr ? base->Locate(origin) : std::nullopt;
    if (old && dead.Count() > base->Dead(old->tablet).Count()) {
      old_rows_deleted.push_back({own.Definition().id, origin, dead.Without(base->Dead(old->tablet))});
    } else if (!old && origin.tablet != catalog::kBuffer) {
      new_rows_deleted.push_back({own.Definition().id, origin, dead});
    }
  }
}

std::vector<TabletPosition> OwnSegments(const TableSnapshot& own, uint64_t first_own_row) {
  auto first = static_cast<TabletPosition>(own.TabletCount());
  while (first > own.StoredTabletCount() && own.Origin(first - 1).row >= first_own_row) --first;
  std::vector<TabletPosition> segments(own.TabletCount() - first);
  std::iota(segments.begin(), segments.end(), first);
  return segments;
}

std::vector<format::Column> LiveRows(const TableSnapshot& own, std::span<const TabletPosition> segments) {
  std::vector<format::Column> rows;
  for (const TabletPosition segment : segments) {
    const std::vector<format::Column>& columns = own.Segment(segment)->Columns();
    const std::vector<uint32_t> live = LiveRowNumbers(own, segment);
    for (size_t column = 0; column < columns.size(); ++column) {
      if (column == rows.size()) rows.push_back(columns[column].EmptyCopy());
      rows[column].Append(columns[column], live);
    }
  }
  return rows;
}

std::vector<catalog::RowsDeleted> RebaseEffect(const NetEffect& effect, const TableSnapshot& base,
                                               const TableSnapshot& own, const catalog::Snapshot::Table& latest,
                                               const MoveHistory& moves) {
  TableWrite write{.definition = base.SharedDefinition(), .is_blind = false, .deletions = effect.old_rows_deleted};
  AppliedWrite applied = ApplyWrite(latest, std::move(write), moves, nullptr);
  if (!own.Definition().primary_key.empty() && latest->Version() != base.Version()) {
    for (auto tablet = static_cast<TabletPosition>(base.StoredTabletCount()); tablet < own.StoredTabletCount();
         ++tablet) {
      RequireFreeKeysOf(own, tablet, *applied.table);
    }
  }
  return std::move(applied.deletions);
}

}  // namespace fulmar::table
