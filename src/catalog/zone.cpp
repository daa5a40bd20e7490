#include "catalog/zone.h"

#include <algorithm>

namespace fulmar::catalog {
namespace {

Zone OfValue(KeyView value) { return {.has_values = true, .has_bounds = true, .minimum = value, .maximum = value}; }

}  // namespace

KeyView ViewOf(const format::Key& key) {
  return std::visit([](const auto& value) { return KeyView(value); }, key);
}

format::Key OwnedKey(const KeyView& key) {
  if (const auto* bytes = std::get_if<std::string_view>(&key)) return std::string(*bytes);
  return std::get<int64_t>(key);
}

Zone Zone::OfColumn(const format::ColumnSummary& column, uint64_t rows) {
  return {.has_nulls = column.null_count > 0,
          .has_values = column.null_count < rows,
          .has_bounds = column.has_bounds,
          .minimum = ViewOf(column.minimum),
          .maximum = ViewOf(column.maximum)};
}

Zone Zone::OfPartition(const std::optional<format::Key>& value) {
  return value ? OfValue(ViewOf(*value)) : Zone{.has_nulls = true};
}

Zone Zone::OfBackfill(const ColumnDefinition& column) {
  const format::Column& backfill = column.backfill;
  if (backfill.Rows() == 0 || backfill.IsNull(0)) return {.has_nulls = true};
  switch (backfill.kind) {
    case format::Kind::kInteger:
    case format::Kind::kReal:
      return OfValue(backfill.NumberKey(0));
    case format::Kind::kBytes:
      return OfValue(backfill.Bytes(0));
    default:
      return {.has_values = true};
  }
}

const format::ColumnSummary* FindSummary(const format::TabletSummary& tablet, format::ColumnId column) {
  // Until a column is dropped, its id is its position.
  if (column < tablet.columns.size() && tablet.columns[column].id == column) return &tablet.columns[column];
  const auto found = std::ranges::find(tablet.columns, column, &format::ColumnSummary::id);
  return found == tablet.columns.end() ? nullptr : &*found;
}

}  // namespace fulmar::catalog
