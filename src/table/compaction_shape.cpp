#include "table/compaction_shape.h"

#include <algorithm>

#include "catalog/stored_tablets.h"
#include "format/decode_rows.h"
#include "format/stored_indexes.h"
#include "format/tablet_reader.h"

namespace fulmar::table {
namespace {

using format::Column;
using format::ColumnReader;

constexpr size_t kSampledRows = 32;

size_t EstimateTextBytes(const ColumnReader& column) {
  std::vector<uint32_t> rows(std::min(column.Rows(), kSampledRows));
  if (rows.empty()) return 0;
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<uint32_t>(column.Rows() * i / rows.size());
  Column sample{.kind = format::Kind::kBytes};
  DecodeRows(column, rows, sample);
  return sample.bytes.size() * column.Rows() / rows.size();
}

size_t EstimateBytes(const ColumnReader& column) {
  size_t bytes = column.Rows() * (sizeof(int64_t) + (column.HasNulls() ? 1 : 0));
  if (column.GetKind() == format::Kind::kBytes) bytes += EstimateTextBytes(column);
  for (const ColumnReader& child : column.Children()) bytes += EstimateBytes(child);
  return bytes;
}

SortKey ReadSortKey(const catalog::TableDefinition& table, const format::TabletReader& tablet, size_t row) {
  SortKey key;
  for (const format::ColumnId id : table.sorted_by) {
    const Column& backfill = table.FindColumn(id)->backfill;
    Column value = backfill.EmptyCopy();
    tablet.Column(id, backfill).AppendRow(row, value);
    key.push_back(value.IsNull(0) ? std::nullopt : std::optional(value.KeyAt(0)));
  }
  return key;
}

}  // namespace

TabletShape MeasureTablet(const catalog::TableSnapshot& table, catalog::TabletPosition tablet) {
  const catalog::TableDefinition& definition = table.Definition();
  const auto reader = table.Open(tablet);
  TabletShape shape;
  for (const format::TabletLayout layout = definition.Layout(); const format::Field& field : layout.fields) {
    const ColumnReader& column = reader->Column(field.id, definition.FindColumn(field.id)->backfill);
    shape.decoded_bytes += EstimateBytes(column);
    shape.has_table_indexes &= format::IsIndexedAs(column, field.indexes);
  }
  // A sample can miss a few huge values, but the file has them.
  shape.decoded_bytes = std::max<size_t>(shape.decoded_bytes, table.Stored()->At(tablet).bytes);
  shape.is_sorted = std::ranges::mismatch(definition.sorted_by, reader->SortKey()).in1 == definition.sorted_by.end();
  if (shape.is_sorted) {
    shape.first = ReadSortKey(definition, *reader, 0);
    shape.last = ReadSortKey(definition, *reader, reader->Rows() - 1);
  }
  return shape;
}

}  // namespace fulmar::table
