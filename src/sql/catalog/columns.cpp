#include "sql/catalog/columns.h"

#include <algorithm>

#include "base/error.h"
#include "sql/catalog/serialization.h"
#include "sql/catalog/unsupported.h"
#include "sql/types.h"

namespace fulmar::sql {

void AppendColumn(catalog::TableDefinition& table, const duckdb::ColumnDefinition& column,
                  const duckdb::Value& backfill) {
  if (column.Generated()) ThrowUnsupported("generated columns");
  if (column.CompressionType() != duckdb::CompressionType::COMPRESSION_AUTO) {
    ThrowUnsupported("USING COMPRESSION; a table's encoding is set by WITH (encoding = 'name')");
  }
  catalog::ColumnDefinition stored{
      .id = table.next_column_id++, .name = column.Name().GetIdentifierName(), .backfill = EmptyColumn(column.Type())};
  AppendVector(duckdb::Vector(backfill, duckdb::count_t(1)), 0, 1, stored.backfill);
  StoreTypeAndDefault(column, stored);
  table.columns.push_back(std::move(stored));
}

void StoreTypeAndDefault(const duckdb::ColumnDefinition& column, catalog::ColumnDefinition& stored) {
  stored.sql_type = column.Type().ToString();
  stored.default_sql = column.HasDefaultValue() ? column.DefaultValue().ToString() : "";
  stored.serialized = Serialize(column);
}

duckdb::ColumnDefinition RestoreColumn(const catalog::ColumnDefinition& stored) {
  duckdb::ColumnDefinition column = Deserialize<duckdb::ColumnDefinition>(stored.serialized);
  column.SetName(duckdb::Identifier(stored.name));
  return column;
}

duckdb::ColumnList RestoreColumns(const catalog::TableDefinition& table) {
  duckdb::ColumnList columns;
  for (const catalog::ColumnDefinition& stored : table.columns) columns.AddColumn(RestoreColumn(stored));
  return columns;
}

catalog::ColumnDefinition* FindColumn(catalog::TableDefinition& table, const duckdb::Identifier& name) {
  const auto found = std::ranges::find_if(table.columns, [&](const auto& column) { return name == column.name; });
  return found == table.columns.end() ? nullptr : &*found;
}

catalog::ColumnDefinition& GetColumn(catalog::TableDefinition& table, const duckdb::Identifier& name) {
  catalog::ColumnDefinition* column = FindColumn(table, name);
  if (column == nullptr) {
    throw Error(sqlstate::kUndefinedColumn, R"(table "{}" has no column "{}")", table.name, name.GetIdentifierName());
  }
  return *column;
}

}  // namespace fulmar::sql
