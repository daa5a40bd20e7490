#include "catalog/null_check.h"

#include "base/error.h"
#include "format/tablet_reader.h"

namespace fulmar::catalog {
namespace {

bool HasLiveNull(const TableSnapshot& table, const ColumnDefinition& column) {
  const Condition is_null{.index = column.id, .values = {.accepts_null = true}};
  for (const TabletPosition position : table.Prune({&is_null, 1})) {
    const auto tablet = table.Open(position);
    const format::ColumnReader& values = tablet->Column(column.id, column.backfill);
    for (size_t block = 0; block < format::BlockCount(tablet->Rows()); ++block) {
      format::RowMask live = format::RowMask::First(format::RowsInBlock(tablet->Rows(), block));
      if (const format::RowMask* dead = table.Dead(position).Block(block)) live -= *dead;
      format::RowMask valid = live;
      values.KeepValid(block, valid);
      if (valid != live) return true;
    }
  }
  return false;
}

}  // namespace

void CheckNewlyRequiredColumns(const TableDefinition& before, const TableSnapshot& table) {
  for (const ColumnDefinition& column : table.Definition().columns) {
    const ColumnDefinition* old = before.FindColumn(column.id);
    if (!column.not_null || (old != nullptr && old->not_null) || !HasLiveNull(table, column)) continue;
    throw Error(sqlstate::kNotNullViolation, R"(column "{}" of table "{}" contains NULL values)", column.name,
                table.Definition().name);
  }
}

}  // namespace fulmar::catalog
