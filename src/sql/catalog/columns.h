#pragma once

#include <duckdb/parser/column_definition.hpp>
#include <duckdb/parser/column_list.hpp>

#include "catalog/table_definition.h"

// Columns as DuckDB describes them and as the catalog does.
namespace fulmar::sql {

// Adds a column, under a new id, in which the rows that the table already has hold `backfill`. Throws for a column
// that a table can't have.
void AppendColumn(catalog::TableDefinition& table, const duckdb::ColumnDefinition& column,
                  const duckdb::Value& backfill);
// Records the type and the default of `column` in `stored`.
void StoreTypeAndDefault(const duckdb::ColumnDefinition& column, catalog::ColumnDefinition& stored);

duckdb::ColumnDefinition RestoreColumn(const catalog::ColumnDefinition& stored);
duckdb::ColumnList RestoreColumns(const catalog::TableDefinition& table);

// Null when the table has no such column.
catalog::ColumnDefinition* FindColumn(catalog::TableDefinition& table, const duckdb::Identifier& name);
// Throws when the table has no such column.
catalog::ColumnDefinition& GetColumn(catalog::TableDefinition& table, const duckdb::Identifier& name);

}  // namespace fulmar::sql
