#include "sql/virtual_tables/column_uses.h"

#include <array>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "sql/scan/value_tests.h"
#include "sql/served/translator.h"
#include "sql/types.h"

namespace fulmar::sql::virtual_tables {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionIterator;
using duckdb::ExpressionType;
using served::AsRegister;

// They give the same for a value however often it comes.
constexpr std::array kAggregatesOfSets = {"min",      "max",     "any_value", "first", "approx_count_distinct",
                                          "bool_and", "bool_or", "bit_and",   "bit_or"};

// Whether it is the same in every row.
bool IsFixed(const Expression& expression) {
  const ExpressionClass kind = expression.GetExpressionClass();
  bool is_fixed = kind != ExpressionClass::BOUND_REF && kind != ExpressionClass::BOUND_COLUMN_REF &&
                  kind != ExpressionClass::BOUND_SUBQUERY && !expression.IsVolatile();
  ExpressionIterator::EnumerateChildren(expression,
                                        [&](const Expression& child) { is_fixed = is_fixed && IsFixed(child); });
  return is_fixed;
}

// Null unless the expression is a constant, or a cast of one.
const duckdb::Value* CastConstantOf(const Expression& expression) {
  return duckdb::BoundCastExpression::IsCast(expression) ? CastConstantOf(*ArgumentsOf(expression)[0])
                                                         : ConstantOf(expression);
}

bool IsNullOrZero(const Expression& expression) {
  const duckdb::Value* value = CastConstantOf(expression);
  return value != nullptr && (value->IsNull() || (value->type().IsNumeric() && value->GetValue<double>() == 0));
}

std::optional<ExpressionType> ComparisonOf(const Expression& predicate) {
  using enum ExpressionType;
  const ExpressionType type = predicate.GetExpressionType();
  if (type == COMPARE_IN || type == COMPARE_EQUAL) return COMPARE_EQUAL;
  const bool orders = type == COMPARE_LESSTHAN || type == COMPARE_LESSTHANOREQUALTO || type == COMPARE_GREATERTHAN ||
                      type == COMPARE_GREATERTHANOREQUALTO;
  return orders ? std::optional(type) : std::nullopt;
}

}  // namespace

ColumnUses::ColumnUses(duckdb::ClientContext& context, Mention& mention)
    : mention_(mention), demand_(mention.demand), definition_(*demand_.definition) {
  if (definition_.time_column) time_.emplace(context, *definition_.time_column);
}

void ColumnUses::Use(const Expression& expression, bool filters) {
  if (TryTest(expression, filters)) return;
  if (const auto resolution = time_ ? time_->Resolution(expression) : std::nullopt) {
    demand_.resolutions.push_back(*resolution);
    return AddColumn(*definition_.time_column);
  }
  const ExpressionType type = expression.GetExpressionType();
  const bool tests_null = type == ExpressionType::OPERATOR_IS_NULL || type == ExpressionType::OPERATOR_IS_NOT_NULL;
  if (time_ && tests_null && time_->Rounding(*ArgumentsOf(expression)[0])) return AddColumn(*definition_.time_column);

  if (const auto index = AsRegister(expression)) {
    const VirtualColumn& column = definition_.columns[*index];
    if (column.IsMetric()) RequireDetail(fmt::format("uses {} outside {}()", column.Describe(), column.Function()));
    return AddColumn(*index);
  }
  ExpressionIterator::EnumerateChildren(expression, [&](const Expression& child) { Use(child); });
}

Mention::Call ColumnUses::UseCall(ExpressionPointer expression, bool may_count) {
  Mention::Call result{.expression = std::move(expression)};
  const auto& call = result.expression->Cast<duckdb::BoundAggregateExpression>();
  const duckdb::Identifier& name = call.Function().GetName();
  const auto& arguments = call.GetChildren();
  const bool is_plain =
      !call.IsDistinct() && !call.GetOrderBys() && call.StateExportMode() == duckdb::AggregateStateExportMode::NONE;
  const duckdb::Value* constant = arguments.size() == 1 ? ConstantOf(*arguments[0]) : nullptr;
  result.counts_rows =
      is_plain && (name == "count_star" || (name == "count" && constant != nullptr && !constant->IsNull()));
  if (result.counts_rows && may_count) {
    result.metric = definition_.CountMetric();
  } else if (is_plain && arguments.size() == 1) {
    result.metric = TryMetric(*arguments[0], name);
  }

  if (result.metric) {
    AddColumn(*result.metric);
    if (call.GetFilter()) Use(*call.GetFilter());
    return result;
  }
  Use(call);
  demand_.lists_dimensions = true;
  if (result.counts_rows) {
    RequireDetail(may_count ? "counts rows, and no metric is a COUNT" : "counts the rows of an outer join");
  } else if (!call.IsDistinct() &&
             std::ranges::none_of(kAggregatesOfSets, [&](const char* each) { return name == each; })) {
    RequireDetail(fmt::format("calls {}() on something other than a metric", name.GetIdentifierName()));
  }
  return result;
}

void ColumnUses::RequireDetail(std::string reason) {
  if (demand_.needs_detail.empty()) demand_.needs_detail = std::move(reason);
}

bool ColumnUses::TryTest(const Expression& predicate, bool filters) {
  const std::optional<ExpressionType> comparison = ComparisonOf(predicate);
  if (!comparison) return false;
  const auto& arguments = ArgumentsOf(predicate);
  const bool is_flipped = duckdb::BoundComparisonExpression::IsComparison(predicate) && IsFixed(*arguments[0]);
  const Expression& tested = *arguments[is_flipped ? 1 : 0];
  Test test{.comparison = is_flipped ? duckdb::FlipComparisonExpression(*comparison) : *comparison,
            .type = tested.GetReturnType(),
            .filters = filters};
  const auto is_operand = [&](const ExpressionPointer& argument) {
    return argument.get() == &tested || (IsFixed(*argument) && argument->GetReturnType() == test.type);
  };
  if (!std::ranges::all_of(arguments, is_operand)) return false;

  if (const auto rounding = time_ ? time_->Rounding(tested) : std::nullopt) {
    test.column = *definition_.time_column;
    test.rounding = *rounding;
  } else {
    // Such a test only helps to tell what a table would read.
    const auto column = AsRegister(served::WithoutIdleCasts(tested));
    if (!filters || !column || definition_.columns[*column].IsMetric() || !HasOrderedKeys(test.type) ||
        test.type.id() == duckdb::LogicalTypeId::ENUM) {
      return false;
    }
    test.column = *column;
  }
  for (const ExpressionPointer& argument : arguments) {
    if (argument.get() == &tested) continue;
    test.operands.push_back(mention_.operands.size());
    mention_.operands.push_back(argument->Copy());
  }
  AddColumn(test.column);
  demand_.tests.push_back(std::move(test));
  return true;
}

std::optional<size_t> ColumnUses::TryMetric(const Expression& argument, const duckdb::Identifier& function) {
  std::vector<const Expression*> conditions;
  const std::optional<size_t> metric = MetricIn(argument, conditions);
  if (!metric || function != definition_.columns[*metric].Function()) return std::nullopt;
  for (const Expression* condition : conditions) Use(*condition);
  return metric;
}

std::optional<size_t> ColumnUses::MetricIn(const Expression& argument,
                                           std::vector<const Expression*>& conditions) const {
  if (const auto column = AsRegister(argument)) {
    return definition_.columns[*column].IsMetric() ? std::optional<size_t>(*column) : std::nullopt;
  }
  if (duckdb::BoundCastExpression::IsCast(argument)) {
    const Expression& own = *ArgumentsOf(argument)[0];
    const duckdb::LogicalType& type = argument.GetReturnType();
    const bool widens = served::WidenedBy(argument) != nullptr ||
                        (type.id() == duckdb::LogicalTypeId::DOUBLE && own.GetReturnType().IsNumeric());
    return widens ? MetricIn(own, conditions) : std::nullopt;
  }
  if (argument.GetExpressionClass() != ExpressionClass::BOUND_CASE) return std::nullopt;
  const auto& choice = argument.Cast<duckdb::BoundCaseExpression>();
  std::vector<const Expression*> results{&choice.Else()};
  for (const duckdb::BoundCaseCheck& check : choice.CaseChecks()) {
    conditions.push_back(check.when_expr.get());
    results.push_back(check.then_expr.get());
  }
  std::optional<size_t> metric;
  for (const Expression* result : results) {
    if (IsNullOrZero(*result)) continue;
    const std::optional<size_t> own = MetricIn(*result, conditions);
    if (!own || (metric && metric != own)) return std::nullopt;
    metric = own;
  }
  return metric;
}

void ColumnUses::AddColumn(size_t column) {
  std::vector<size_t>& columns = definition_.columns[column].IsMetric() ? demand_.metrics : demand_.dimensions;
  const auto place = std::ranges::lower_bound(columns, column);
  if (place == columns.end() || *place != column) columns.insert(place, column);
}

}  // namespace fulmar::sql::virtual_tables
