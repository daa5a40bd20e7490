#pragma once

#include <duckdb/parser/column_definition.hpp>
#include <duckdb/parser/column_list.hpp>
#include <span>
#include <string>
#include <string_view>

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
// The column that an item of a clause names. Throws unless the item is the bare name of one.
catalog::ColumnDefinition& NamedColumn(catalog::TableDefinition& table, const duckdb::ParsedExpression& item,
                                       std::string_view clause);
// The same, and RequireOrder.
catalog::ColumnDefinition& OrderedColumn(catalog::TableDefinition& table, const duckdb::ParsedExpression& item,
                                         std::string_view clause);
// Throws unless the column's type HasOrderedKeys.
void RequireOrder(const catalog::ColumnDefinition& column, std::string_view clause);

bool IsInPrimaryKey(const catalog::TableDefinition& table, const catalog::ColumnDefinition& column);
duckdb::vector<std::string> ColumnNames(const catalog::TableDefinition& table, std::span<const format::ColumnId> ids);

// The items, parted by commas, in the text of an option. `expectation` begins the error for a text that is no list.
duckdb::vector<duckdb::unique_ptr<duckdb::ParsedExpression>> ParseOptionList(const std::string& text,
                                                                             std::string_view expectation);

}  // namespace fulmar::sql
