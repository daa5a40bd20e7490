#include "table/replica/difference.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "catalog/buffer_segment.h"
#include "catalog/change_codec.h"
#include "catalog/metadata_store.h"
#include "catalog/stored_tablets.h"
#include "catalog/tablet_name.h"
#include "table/log_record.h"

namespace fulmar::table::replica {
namespace {

using catalog::TableSnapshot;
using catalog::TabletId;
using catalog::TabletPosition;

std::map<TabletId, catalog::RowSet> DeadRowsOf(const TableSnapshot& table) {
  std::map<TabletId, catalog::RowSet> dead;
  catalog::RowSet::Builder buffered;
  for (TabletPosition tablet = 0; table.DeadRows() > 0 && tablet < table.TabletCount(); ++tablet) {
    const catalog::RowSet& rows = table.Dead(tablet);
    if (rows.Count() == 0) continue;
    const catalog::RowAddress origin = table.Origin(tablet);
    if (origin.tablet != catalog::kBuffer) {
      dead.emplace(origin.tablet, rows);
    } else {
      rows.ForEach([&](size_t row) { buffered.Add(origin.row + row - table.BufferStart()); });
    }
  }
  dead.emplace(catalog::kBuffer, std::move(buffered).Build());
  return dead;
}

// Dead ones too, so that both sides number the rows alike.
void AddBufferedRows(const TableSnapshot& table, uint64_t first_row, TableEdit& edit) {
  if (first_row >= table.BufferEnd()) return;
  const std::vector<catalog::ColumnDefinition>& columns = table.Definition().columns;
  for (const catalog::ColumnDefinition& column : columns) {
    edit.column_ids.push_back(column.id);
    edit.rows.push_back(column.backfill.EmptyCopy());
  }
  const catalog::RowPlace first = table.Locate({catalog::kBuffer, first_row}).value();
  for (TabletPosition position = first.tablet; position < table.TabletCount(); ++position) {
    const catalog::BufferSegment& segment = *table.Segment(position);
    const uint32_t skipped = position == first.tablet ? first.row : 0;
    std::vector<uint32_t> rows(segment.Rows() - skipped);
    std::iota(rows.begin(), rows.end(), skipped);
    for (size_t index = 0; index < columns.size(); ++index) segment.ReadRows(columns[index], rows, edit.rows[index]);
  }
}

void AddTablets(const Base& old, const TableSnapshot& table, const catalog::Catalog& catalog, Delta& delta,
                std::vector<std::shared_ptr<catalog::TabletFile>>& files) {
  for (TabletPosition position = 0; position < table.StoredTabletCount(); ++position) {
    const catalog::TabletRun::Tablet& tablet = table.Stored()->At(position);
    if (std::ranges::binary_search(*old.tablets, tablet.id)) continue;
    const catalog::TabletRecord record = catalog.Metadata().ReadTablet(tablet.id);
    Delta::Tablet& added = delta.added.emplace_back(catalog::EncodeChange(catalog::TabletAdded{0, record}));
    if (record.external) continue;
    added.origin = catalog::OriginOfTablet(record.file);
    added.location = catalog.Files().Store().Location(record.file);
    added.bytes = record.summary.file_bytes;
    added.fingerprint = record.fingerprint;
    files.push_back(tablet.file);
  }
}

}  // namespace

Base::Base(const TableSnapshot& table, uint64_t own_token, const Base& earlier)
    : token(own_token),
      stored(table.Stored()),
      tablets(earlier.tablets),
      dead(DeadRowsOf(table)),
      buffer_start(table.BufferStart()),
      buffer_end(table.BufferEnd()) {
  if (earlier.stored.lock() == table.Stored()) return;
  std::vector<TabletId> ids(table.StoredTabletCount());
  for (TabletPosition position = 0; position < ids.size(); ++position) ids[position] = table.Stored()->At(position).id;
  std::ranges::sort(ids);
  tablets = std::make_shared<const std::vector<TabletId>>(std::move(ids));
}

void Compare(const Base& old, const Base& now, const TableSnapshot& table, std::vector<catalog::Mark> marks,
             const catalog::Catalog& catalog, Delta& delta, std::vector<std::shared_ptr<catalog::TabletFile>>& files) {
  delta.resets_buffer = old.token == 0 || old.buffer_start != now.buffer_start;
  if (old.tablets != now.tablets) {
    AddTablets(old, table, catalog, delta, files);
    std::ranges::set_difference(*old.tablets, *now.tablets, std::back_inserter(delta.removed));
  }
  TableEdit edit{.marks = std::move(marks)};
  for (const auto& [tablet, rows] : now.dead) {
    const auto known = tablet == catalog::kBuffer && delta.resets_buffer ? old.dead.end() : old.dead.find(tablet);
    catalog::RowSet newly_dead = known == old.dead.end() ? rows : rows.Without(known->second);
    if (newly_dead.Count() > 0) edit.deleted.push_back({0, {tablet, 0}, std::move(newly_dead)});
  }
  AddBufferedRows(table, delta.resets_buffer ? now.buffer_start : old.buffer_end, edit);
  delta.edit = StartRecord(0);
  AddEdit(edit, delta.edit);
}

}  // namespace fulmar::table::replica
