#include "catalog/table_definition.h"

#include <algorithm>

namespace fulmar::catalog {

format::TabletLayout TableDefinition::Layout() const {
  format::TabletLayout layout{.sort_key = sorted_by, .forced_encoding = forced_encoding};
  for (const ColumnDefinition& column : columns) {
    layout.fields.push_back({column.id, column.name, column.sql_type, column.has_bloom_filter});
    for (const IndexDefinition& index : indexes) {
      if (index.column == column.id) layout.fields.back().indexes.push_back(index.spec);
    }
  }
  return layout;
}

const ColumnDefinition* TableDefinition::FindColumn(format::ColumnId column) const {
  const auto found = std::ranges::find(columns, column, &ColumnDefinition::id);
  return found == columns.end() ? nullptr : &*found;
}

std::vector<const format::Column*> TableDefinition::KeyOf(const std::vector<format::Column>& rows) const {
  std::vector<const format::Column*> key;
  key.reserve(primary_key.size());
  for (const format::ColumnId column : primary_key) key.push_back(&rows[PositionOf(column)]);
  return key;
}

bool TableDefinition::Merges() const {
  return std::ranges::any_of(
      columns, [](const ColumnDefinition& column) { return column.merge.function != MergeRule::Function::kReplace; });
}

}  // namespace fulmar::catalog
