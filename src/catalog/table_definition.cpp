#include "catalog/table_definition.h"

#include <algorithm>

namespace fulmar::catalog {

format::TabletLayout TableDefinition::Layout() const {
  format::TabletLayout layout{.sort_key = sorted_by, .forced_encoding = forced_encoding};
  for (const ColumnDefinition& column : columns) {
    layout.fields.push_back({column.id, column.name, column.sql_type, column.has_bloom_filter});
  }
  return layout;
}

const ColumnDefinition* TableDefinition::FindColumn(format::ColumnId column) const {
  const auto found = std::ranges::find(columns, column, &ColumnDefinition::id);
  return found == columns.end() ? nullptr : &*found;
}

}  // namespace fulmar::catalog
