#include "sql/catalog/merge_rules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <duckdb/common/sql_identifier.hpp>
#include <duckdb/parser/expression/function_expression.hpp>

#include "base/error.h"
#include "sql/catalog/columns.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using catalog::ColumnDefinition;
using catalog::MergeRule;
using catalog::TableDefinition;
using Function = MergeRule::Function;

struct NamedFunction {
  const char* name;
  Function function;
};

constexpr std::array kFunctions = std::to_array<NamedFunction>(
    {{"sum", Function::kSum}, {"min", Function::kMinimum}, {"max", Function::kMaximum}, {"last", Function::kLast}});

// Null unless `item` is a plain call of one of the functions, with one argument.
const NamedFunction* FunctionOf(const duckdb::ParsedExpression& item) {
  if (item.GetExpressionClass() != duckdb::ExpressionClass::FUNCTION || item.HasAlias()) return nullptr;
  const auto& call = item.Cast<duckdb::FunctionExpression>();
  const bool is_ordered = call.OrderBy() && !call.OrderBy()->orders.empty();
  if (call.GetArguments().size() != 1 || call.Distinct() || call.Filter() || is_ordered) return nullptr;
  const auto* found = std::ranges::find_if(kFunctions, [&](auto& each) { return call.FunctionName() == each.name; });
  return found == kFunctions.end() ? nullptr : found;
}

MergeRule MakeRule(const NamedFunction& named, const ColumnDefinition& column) {
  const duckdb::LogicalType type = RestoreColumn(column).Type();
  MergeRule rule{.function = named.function};
  if (rule.function == Function::kLast) return rule;
  if (!HasOrderedKeys(type) || (rule.function == Function::kSum && !type.IsNumeric())) {
    throw Error(sqlstate::kTypeMismatch, "merge can't take the {} of column \"{}\", which is of type {}", named.name,
                column.name, column.sql_type);
  }
  if (rule.function != Function::kSum) return rule;
  rule.is_single_precision = type.id() == duckdb::LogicalTypeId::FLOAT;
  if (type.IsFloating()) return rule;
  rule.zero = ToKey(duckdb::Value::INTEGER(0).DefaultCastAs(type));
  rule.lowest = ToKey(duckdb::Value::MinimumValue(type));
  rule.highest = ToKey(duckdb::Value::MaximumValue(type));
  return rule;
}

void AddRule(TableDefinition& table, const duckdb::ParsedExpression& item) {
  const NamedFunction* function = FunctionOf(item);
  if (function == nullptr) {
    throw Error(sqlstate::kBadParameter, "merge takes sum, min, max or last of one column, not {}", item.ToString());
  }
  const auto& argument = item.Cast<duckdb::FunctionExpression>().GetArguments().front();
  ColumnDefinition& column = NamedColumn(table, argument.GetExpression(), "merge");
  if (IsInPrimaryKey(table, column)) {
    throw Error(sqlstate::kBadDefinition, "merge can't change column \"{}\", which is in the primary key", column.name);
  }
  if (column.merge.function != Function::kReplace) {
    throw Error(sqlstate::kDuplicateColumn, "merge names column \"{}\" twice", column.name);
  }
  column.merge = MakeRule(*function, column);
}

}  // namespace

void SetMergeRules(TableDefinition& table, const std::string& text) {
  for (ColumnDefinition& column : table.columns) column.merge = {};
  if (text.empty()) return;
  if (table.primary_key.empty()) {
    throw Error(sqlstate::kBadDefinition, "merge needs a PRIMARY KEY, and table \"{}\" has none", table.name);
  }
  for (const auto& item : ParseOptionList(text, "merge takes calls such as sum(views)")) AddRule(table, *item);
  for (ColumnDefinition& column : table.columns) {
    if (column.merge.function == Function::kReplace && !IsInPrimaryKey(table, column)) {
      column.merge.function = Function::kLast;
    }
  }
}

std::string DescribeMergeRules(const TableDefinition& table) {
  std::vector<std::string> rules;
  for (const ColumnDefinition& column : table.columns) {
    const auto* named = std::ranges::find(kFunctions, column.merge.function, &NamedFunction::function);
    if (named == kFunctions.end()) continue;
    rules.push_back(fmt::format("{}({})", named->name, duckdb::SQLIdentifier::ToString(column.name)));
  }
  return fmt::to_string(fmt::join(rules, ", "));
}

}  // namespace fulmar::sql
