#include "sql/catalog/define_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <duckdb/common/sql_identifier.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/main/client_context.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression_binder/constant_binder.hpp>

#include "base/error.h"
#include "sql/catalog/columns.h"
#include "sql/catalog/partition_keys.h"
#include "sql/catalog/unsupported.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using catalog::TableDefinition;

void AddConstraint(TableDefinition& table, const duckdb::Constraint& constraint) {
  switch (constraint.type) {
    case duckdb::ConstraintType::NOT_NULL:
      table.columns[constraint.Cast<duckdb::NotNullConstraint>().index.index].not_null = true;
      return;
    case duckdb::ConstraintType::UNIQUE:
      ThrowUnsupported("PRIMARY KEY and UNIQUE constraints");
    case duckdb::ConstraintType::CHECK:
      ThrowUnsupported("CHECK constraints");
    default:
      ThrowUnsupported("foreign keys");
  }
}

// The column that `expression` names in a list of columns whose values must have an order.
catalog::ColumnDefinition& KeyColumn(TableDefinition& table, const duckdb::ParsedExpression& expression,
                                     std::string_view clause) {
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::COLUMN_REF || expression.HasAlias() ||
      expression.Cast<duckdb::ColumnRefExpression>().IsQualified()) {
    throw Error(sqlstate::kBadDefinition, "{} takes names of columns, not {}", clause, expression.ToString());
  }
  catalog::ColumnDefinition& column = GetColumn(table, expression.Cast<duckdb::ColumnRefExpression>().GetColumnName());
  if (!HasOrderedKeys(RestoreColumn(column).Type())) {
    throw Error(sqlstate::kBadDefinition,
                "{} can't use column \"{}\", which is nested, an interval, a time with a zone or collated text", clause,
                column.name);
  }
  return column;
}

void AddSortKey(TableDefinition& table, const duckdb::ParsedExpression& key) {
  catalog::ColumnDefinition& column = KeyColumn(table, key, "SORTED BY");
  if (std::ranges::count(table.sorted_by, column.id) != 0) {
    throw Error(sqlstate::kDuplicateColumn, "SORTED BY names column \"{}\" twice", column.name);
  }
  column.has_bloom_filter = table.sorted_by.empty();
  table.sorted_by.push_back(column.id);
}

void SetTabletRows(TableDefinition& table, const std::string& text) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), table.tablet_rows);
  if (error != std::errc() || *end != '\0' || table.tablet_rows == 0 || table.tablet_rows > format::kMaxTabletValues) {
    throw Error(sqlstate::kBadParameter, "tablet_rows must be a whole number from 1 to {}, not {}",
                format::kMaxTabletValues, text);
  }
}

void SetEncoding(TableDefinition& table, const std::string& text) {
  table.forced_encoding = format::ParseEncoding(text);
}

void SetBloomColumns(TableDefinition& table, const std::string& text) {
  for (catalog::ColumnDefinition& column : table.columns) column.has_bloom_filter = false;
  if (text.empty()) return;
  duckdb::vector<duckdb::unique_ptr<duckdb::ParsedExpression>> names;
  try {
    names = duckdb::Parser::GetBuiltinParser().ParseExpressionList(text);
  } catch (const duckdb::ParserException&) {
    throw Error(sqlstate::kBadParameter, "bloom takes names of columns with commas between them, not '{}'", text);
  }
  for (const auto& name : names) KeyColumn(table, *name, "bloom").has_bloom_filter = true;
}

std::string OptionText(duckdb::ClientContext& context, const std::string& name,
                       const duckdb::unique_ptr<duckdb::ParsedExpression>& parsed) {
  duckdb::Value value;
  if (parsed && !parsed->HasParameter()) {
    const auto binder = duckdb::Binder::CreateBinder(context);
    auto copy = parsed->Copy();
    const auto bound = duckdb::ConstantBinder(*binder, context, "The option " + name).Bind(copy);
    value = duckdb::ExpressionExecutor::EvaluateScalar(context, *bound, /*allow_unfoldable=*/true);
  }
  if (value.IsNull()) throw Error(sqlstate::kBadParameter, "the option {} needs a constant value", name);
  return value.ToString();
}

auto OptionSetter(const std::string& name) {
  if (duckdb::StringUtil::CIEquals(name, "tablet_rows")) return &SetTabletRows;
  if (duckdb::StringUtil::CIEquals(name, "encoding")) return &SetEncoding;
  if (duckdb::StringUtil::CIEquals(name, "bloom")) return &SetBloomColumns;
  throw Error(sqlstate::kBadParameter, "unknown table option \"{}\"; the options are tablet_rows, encoding and bloom",
              name);
}

}  // namespace

TableDefinition DefineTable(duckdb::ClientContext& context, const std::string& schema,
                            const duckdb::CreateTableInfo& info) {
  TableDefinition table{.schema = schema, .name = info.GetTableName().GetIdentifierName()};
  for (const auto& column : info.columns.Logical()) AppendColumn(table, column, duckdb::Value(column.Type()));
  for (const auto& constraint : info.constraints) AddConstraint(table, *constraint);
  for (const auto& key : info.sort_keys) AddSortKey(table, *key);
  for (const auto& [name, value] : info.options) {
    const auto set = OptionSetter(name);
    set(table, OptionText(context, name, value));
  }
  for (const auto& key : info.partition_keys) table.partition_by.push_back(key->ToString());
  BindPartitionKeys(*context.db, table);
  return table;
}

void DescribeLayout(const TableDefinition& table, duckdb::CreateTableInfo& info) {
  using duckdb::ConstantExpression;
  for (const std::string& key : table.partition_by) info.partition_keys.push_back(ParsePartitionKey(key));
  for (const format::ColumnId id : table.sorted_by) {
    info.sort_keys.push_back(
        duckdb::make_uniq<duckdb::ColumnRefExpression>(duckdb::Identifier(table.FindColumn(id)->name)));
  }
  if (table.tablet_rows != format::kDefaultTabletRows) {
    info.options["tablet_rows"] = ConstantExpression::Integer(static_cast<int64_t>(table.tablet_rows));
  }
  if (table.forced_encoding) {
    info.options["encoding"] = ConstantExpression::String(std::string(format::EncodingName(*table.forced_encoding)));
  }
  std::vector<std::string> implied;
  if (!table.sorted_by.empty()) implied.push_back(table.FindColumn(table.sorted_by.front())->name);
  std::vector<std::string> bloom = BloomColumns(table);
  if (bloom == implied) return;
  for (std::string& name : bloom) name = duckdb::SQLIdentifier::ToString(name);
  info.options["bloom"] = ConstantExpression::String(fmt::to_string(fmt::join(bloom, ", ")));
}

std::vector<std::string> BloomColumns(const TableDefinition& table) {
  std::vector<std::string> names;
  for (const catalog::ColumnDefinition& column : table.columns) {
    if (column.has_bloom_filter) names.push_back(column.name);
  }
  return names;
}

}  // namespace fulmar::sql
