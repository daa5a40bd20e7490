#include "sql/catalog/columns.h"

#include <algorithm>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/parser.hpp>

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
  if (table.Merges()) stored.merge.function = catalog::MergeRule::Function::kLast;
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

catalog::ColumnDefinition& NamedColumn(catalog::TableDefinition& table, const duckdb::ParsedExpression& item,
                                       std::string_view clause) {
  if (item.GetExpressionClass() != duckdb::ExpressionClass::COLUMN_REF || item.HasAlias() ||
      item.Cast<duckdb::ColumnRefExpression>().IsQualified()) {
    throw Error(sqlstate::kBadDefinition, "{} takes names of columns, not {}", clause, item.ToString());
  }
  return GetColumn(table, item.Cast<duckdb::ColumnRefExpression>().GetColumnName());
}

catalog::ColumnDefinition& OrderedColumn(catalog::TableDefinition& table, const duckdb::ParsedExpression& item,
                                         std::string_view clause) {
  catalog::ColumnDefinition& column = NamedColumn(table, item, clause);
  RequireOrder(column, clause);
  return column;
}

void RequireOrder(const catalog::ColumnDefinition& column, std::string_view clause) {
  if (HasOrderedKeys(RestoreColumn(column).Type())) return;
  throw Error(sqlstate::kBadDefinition,
              "{} can't use column \"{}\", which is nested, an interval, a time with a zone or collated text", clause,
              column.name);
}

bool IsInPrimaryKey(const catalog::TableDefinition& table, const catalog::ColumnDefinition& column) {
  return std::ranges::count(table.primary_key, column.id) != 0;
}

duckdb::vector<std::string> ColumnNames(const catalog::TableDefinition& table, std::span<const format::ColumnId> ids) {
  duckdb::vector<std::string> names;
  for (const format::ColumnId id : ids) names.push_back(table.FindColumn(id)->name);
  return names;
}

duckdb::vector<duckdb::unique_ptr<duckdb::ParsedExpression>> ParseOptionList(const std::string& text,
                                                                             std::string_view expectation) {
  if (text.empty()) return {};
  try {
    return duckdb::Parser::GetBuiltinParser().ParseExpressionList(text);
  } catch (const duckdb::ParserException&) {
    throw Error(sqlstate::kBadParameter, "{} with commas between them, not '{}'", expectation, text);
  }
}

}  // namespace fulmar::sql
