#include "sql/rollups/expressions.h"

#include <algorithm>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "sql/catalog/steady_expressions.h"
#include "sql/scan/partition_conditions.h"
#include "sql/scan/value_tests.h"

namespace fulmar::sql::rollups {
namespace {

using duckdb::BoundColumnRefExpression;
using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionIterator;

duckdb::TableIndex TableIndexOf(Source source) { return duckdb::TableIndex(static_cast<uint64_t>(source)); }

}  // namespace

ExpressionPointer ColumnOf(Source source, size_t index, const duckdb::LogicalType& type, const std::string& name) {
  return duckdb::make_uniq<BoundColumnRefExpression>(
      duckdb::Identifier(name), type, duckdb::ColumnBinding(TableIndexOf(source), duckdb::ProjectionIndex(index)));
}

std::optional<size_t> IndexIn(Source source, const Expression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF) return std::nullopt;
  const duckdb::ColumnBinding binding = expression.Cast<BoundColumnRefExpression>().Binding();
  return binding.table_index == TableIndexOf(source) ? std::optional(binding.column_index.GetIndex()) : std::nullopt;
}

std::vector<duckdb::ColumnBinding> ColumnsOf(const Expression& expression) {
  std::vector<duckdb::ColumnBinding> columns;
  ExpressionIterator::VisitExpression<BoundColumnRefExpression>(
      expression, [&](const BoundColumnRefExpression& column) { columns.push_back(column.Binding()); });
  return columns;
}

bool ReadsOnly(Source source, const Expression& expression) {
  return std::ranges::all_of(ColumnsOf(expression),
                             [&](duckdb::ColumnBinding column) { return column.table_index == TableIndexOf(source); });
}

void Rebind(Source source, Expression& expression, const std::function<duckdb::ColumnBinding(size_t)>& binding) {
  if (const auto index = IndexIn(source, expression)) {
    expression.Cast<BoundColumnRefExpression>().BindingMutable() = binding(*index);
  }
  ExpressionIterator::EnumerateChildren(expression, [&](ExpressionPointer& child) { Rebind(source, *child, binding); });
}

bool AnyPart(const Expression& expression, const std::function<bool(const Expression&)>& test) {
  bool found = test(expression);
  ExpressionIterator::EnumerateChildren(expression,
                                        [&](const Expression& child) { found = found || AnyPart(child, test); });
  return found;
}

bool DependsOnTimeZone(const Expression& expression) {
  return AnyPart(expression, [](const Expression& part) {
    return part.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION &&
           !duckdb::BoundComparisonExpression::IsComparison(part) && MentionsTimeZone(part);
  });
}

void Fold(duckdb::ClientContext& context, ExpressionPointer& expression) {
  if (IsSteady(*expression)) return FoldConstants(context, expression);
  ExpressionIterator::EnumerateChildren(*expression, [&](ExpressionPointer& child) { Fold(context, child); });
}

void AddConjuncts(ExpressionPointer predicate, Expressions& conjuncts) {
  if (predicate->GetExpressionType() != duckdb::ExpressionType::CONJUNCTION_AND) {
    return conjuncts.push_back(std::move(predicate));
  }
  ExpressionIterator::EnumerateChildren(*predicate,
                                        [&](ExpressionPointer& part) { AddConjuncts(std::move(part), conjuncts); });
}

size_t FindOrAdd(ExpressionPointer expression, Expressions& expressions) {
  const auto found = std::ranges::find_if(expressions, [&](const auto& each) { return each->Equals(*expression); });
  const auto position = static_cast<size_t>(found - expressions.begin());
  if (position == expressions.size()) expressions.push_back(std::move(expression));
  return position;
}

Expressions CopyAll(const Expressions& expressions) {
  Expressions copies;
  copies.reserve(expressions.size());
  for (const ExpressionPointer& expression : expressions) copies.push_back(expression->Copy());
  return copies;
}

}  // namespace fulmar::sql::rollups
