#include "format/tablet_writer.h"

#include <algorithm>
#include <compare>

#include "format/column_writer.h"
#include "format/container.h"

namespace fulmar::format {
namespace {

// The leading columns of the layout's sort key by which the rows really are sorted.
std::vector<ColumnId> VerifiedSortKey(const TabletLayout& layout, const std::vector<Column>& columns) {
  std::vector<ColumnId> verified;
  std::vector<uint8_t> is_tied(layout.sort_key.empty() ? 0 : columns[0].Rows(), 1);
  for (const ColumnId id : layout.sort_key) {
    const Column& column = columns.at(std::ranges::find(layout.fields, id, &Field::id) - layout.fields.begin());
    if (column.kind == Kind::kList || column.kind == Kind::kStruct) break;
    bool descends = false;
    for (size_t row = 1; row < is_tied.size(); ++row) {
      const auto order = Compare(column, row, column, row - 1);
      descends |= is_tied[row] != 0 && std::is_lt(order);
      is_tied[row] &= static_cast<uint8_t>(std::is_eq(order));
    }
    if (descends) break;
    verified.push_back(id);
  }
  return verified;
}

}  // namespace

EncodedTablet EncodeTablet(const TabletLayout& layout, std::vector<Column> columns) {
  TabletSummary summary{.rows = columns[0].Rows()};
  ContainerWriter writer;
  writer.Number(summary.rows);
  const std::vector<ColumnId> sort_key = VerifiedSortKey(layout, columns);
  writer.Number(sort_key.size());
  for (const ColumnId id : sort_key) writer.Number(id);

  writer.Number(columns.size());
  for (size_t position = 0; position < columns.size(); ++position) {
    const Field& field = layout.fields[position];
    writer.Number(field.id);
    writer.Text(field.name);
    writer.Text(field.sql_type);
    writer.Section([&] {
      const ColumnOptions options{.forced_encoding = layout.forced_encoding,
                                  .has_bloom_filter = field.has_bloom_filter,
                                  .indexes = field.indexes};
      summary.columns.push_back(WriteColumn(std::move(columns[position]), options, writer));
    });
    summary.columns.back().id = field.id;
  }
  std::string bytes = std::move(writer).Finish();
  summary.file_bytes = bytes.size();
  return {std::move(bytes), std::move(summary)};
}

}  // namespace fulmar::format
