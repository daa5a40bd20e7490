#include "table/table_write.h"

#include <algorithm>

#include "base/error.h"
#include "catalog/conflicts.h"
#include "catalog/row_finder.h"
#include "catalog/table_editor.h"
#include "catalog/tablet_memo.h"
#include "table/read_only.h"
#include "table/upsert.h"

namespace fulmar::table {
namespace {

using catalog::TableSnapshot;

TableSnapshot WithoutRows(const TableSnapshot& table, std::span<const catalog::RowsDeleted> deletions) {
  catalog::TableEditor editor(table);
  for (const catalog::RowsDeleted& deletion : deletions) {
    if (editor.Kill(deletion) < deletion.rows.Count()) throw RowConflict(table);
  }
  return std::move(editor).Finish();
}

std::vector<catalog::RowAddress> AddressesOf(const TableSnapshot& table, std::span<const catalog::RowPlace> places) {
  std::vector<catalog::RowAddress> addresses;
  addresses.reserve(places.size());
  catalog::TabletMemo origins([&](catalog::TabletPosition tablet) { return table.Origin(tablet); });
  for (const catalog::RowPlace place : places) {
    const catalog::RowAddress origin = origins[place.tablet];
    addresses.push_back({origin.tablet, origin.row + place.row});
  }
  return addresses;
}

void RequireFreeKeys(const TableSnapshot& table, const std::vector<const format::Column*>& key) {
  if (key.empty()) return;
  std::vector<std::optional<catalog::RowPlace>> found(key.front()->Rows());
  catalog::FindRows(table, key, found);
  if (std::ranges::any_of(found, [](const auto& row) { return row.has_value(); })) throw RowConflict(table);
}

}  // namespace

size_t TableWrite::MemoryBytes() const { return format::MemoryBytes(rows); }

AppliedWrite ApplyWrite(const catalog::Snapshot::Table& latest, TableWrite write, const MoveHistory& moves,
                        std::string* record) {
  catalog::CheckAcceptsRows(*write.definition, latest.get());
  const catalog::TableDefinition& definition = latest->Definition();
  RequireWritable(definition);
  TableEdit edit{
      .table = definition.id, .deleted = moves.Follow(*latest, write.deletions), .first_row = latest->BufferEnd()};
  catalog::Snapshot::Table table = latest;
  if (!edit.deleted.empty()) table = std::make_shared<const TableSnapshot>(WithoutRows(*table, edit.deleted));

  catalog::TableEditor editor(*table);
  if (write.Rows() > 0) {
    if (!write.is_blind) RequireFreeKeys(*table, definition.KeyOf(write.rows));
    Upserted upserted = write.is_blind ? Upsert(*table, std::move(write.rows), OnKey::kMerge, write.foresights)
                                       : Upserted{.rows = std::move(write.rows)};
    editor.Kill(upserted.replaced);
    edit.replaced = AddressesOf(*table, upserted.replaced);
    edit.rows = std::move(upserted.rows);
    for (const catalog::ColumnDefinition& column : definition.columns) edit.column_ids.push_back(column.id);
  }
  for (MarkUpdate& update : write.marks) edit.marks.push_back(std::move(update.mark));
  if (record != nullptr) AddEdit(edit, *record);
  if (!edit.rows.empty()) table = std::make_shared<const TableSnapshot>(std::move(editor).Finish(std::move(edit.rows)));
  return {std::move(table), std::move(edit.deleted)};
}

}  // namespace fulmar::table
