#include "sql/native/list_joins.h"

#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_dependent_join.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_unnest.hpp>

#include "sql/logical_plans.h"
#include "sql/scan/value_tests.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::BoundColumnRefExpression;
using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionIterator;
using duckdb::LogicalDependentJoin;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;
using ExpressionPointer = duckdb::unique_ptr<Expression>;

bool IsColumn(const Expression& expression) {
  return expression.GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF;
}

// The expression of an operator of this type that has just one, or null.
const Expression* OnlyExpression(const LogicalOperator& operation, LogicalOperatorType type) {
  return operation.type == type && operation.expressions.size() == 1 ? operation.expressions[0].get() : nullptr;
}

// The list that the bottom operator of a subquery with no FROM works on, as the query around the subquery would say it.
// Null unless it reads that query's columns and no others.
ExpressionPointer OuterList(const Expression& list, const LogicalOperator& bottom) {
  if (bottom.children[0]->type != LogicalOperatorType::LOGICAL_DUMMY_SCAN || list.IsVolatile() || list.HasSubquery() ||
      list.GetReturnType().id() != duckdb::LogicalTypeId::LIST) {
    return nullptr;
  }
  ExpressionPointer copy = list.Copy();
  bool is_outer = true;
  ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(
      copy, [&](BoundColumnRefExpression& column, ExpressionPointer& /*owner*/) {
        is_outer &= std::exchange(column.DepthMutable(), 0) == 1;
      });
  return is_outer ? std::move(copy) : nullptr;
}

// Null unless the join is that of `value = ANY (list)`, with a value that is the same in every row.
ExpressionPointer AsListContains(duckdb::ClientContext& context, const LogicalDependentJoin& join) {
  // That of an EXISTS has no condition.
  if (!join.condition || join.condition->GetExpressionType() != duckdb::ExpressionType::COMPARE_EQUAL) return nullptr;
  const Expression& value = *ArgumentsOf(*join.condition)[0];
  const Expression& compared = *ArgumentsOf(*join.condition)[1];
  const Expression& element = duckdb::BoundCastExpression::IsCast(compared) ? *ArgumentsOf(compared)[0] : compared;
  if (!value.IsFoldable() || !HasOrderedKeys(compared.GetReturnType()) || !IsColumn(element)) return nullptr;

  const LogicalOperator& select = *join.children[1];
  const Expression* selected = OnlyExpression(select, LogicalOperatorType::LOGICAL_PROJECTION);
  if (selected == nullptr || !IsColumn(*selected) || selected->Cast<BoundColumnRefExpression>().Depth() != 0)
    return nullptr;
  const Expression* unnest = OnlyExpression(*select.children[0], LogicalOperatorType::LOGICAL_UNNEST);
  if (unnest == nullptr) return nullptr;
  ExpressionPointer list = OuterList(*unnest->Cast<duckdb::BoundUnnestExpression>().Child(), *select.children[0]);
  if (list == nullptr) return nullptr;

  duckdb::vector<ExpressionPointer> arguments;
  arguments.push_back(duckdb::BoundCastExpression::AddCastToType(context, std::move(list),
                                                                 duckdb::LogicalType::LIST(compared.GetReturnType())));
  arguments.push_back(value.Copy());
  return duckdb::FunctionBinder(context).BindScalarFunction(duckdb::Identifier(DEFAULT_SCHEMA),
                                                            duckdb::Identifier("list_contains"), std::move(arguments));
}

// The two differ in when they give FALSE and when NULL, so this keeps to where only TRUE counts.
void ReplaceAny(duckdb::ClientContext& context, ExpressionPointer& predicate, OperatorPointer& input) {
  if (predicate->GetExpressionClass() == ExpressionClass::BOUND_CONJUNCTION) {
    ExpressionIterator::EnumerateChildren(*predicate,
                                          [&](ExpressionPointer& part) { ReplaceAny(context, part, input); });
  }
  if (!IsColumn(*predicate)) return;
  // Each subquery of an operator has put a join on top of its input.
  for (OperatorPointer* link = &input; (*link)->children.size() == 2; link = (*link)->children.data()) {
    if ((*link)->type != LogicalOperatorType::LOGICAL_DEPENDENT_JOIN) continue;
    auto& join = (*link)->Cast<LogicalDependentJoin>();
    if (join.join_type != duckdb::JoinType::MARK ||
        join.mark_index != predicate->Cast<BoundColumnRefExpression>().Binding().table_index) {
      continue;
    }
    if (ExpressionPointer contains = AsListContains(context, join)) {
      predicate = std::move(contains);
      *link = std::exchange(join.children[0], nullptr);
    }
    return;
  }
}

void ReplaceLateralUnnest(OperatorPointer& operation) {
  auto& join = operation->Cast<LogicalDependentJoin>();
  if (join.join_type != duckdb::JoinType::INNER || join.condition ||
      join.children[1]->type != LogicalOperatorType::LOGICAL_GET) {
    return;
  }
  const auto& call = join.children[1]->Cast<duckdb::LogicalGet>();
  if (call.function.GetName() != "unnest" || call.children.size() != 1 || call.returned_types.size() != 1) return;
  const Expression* argument = OnlyExpression(*call.children[0], LogicalOperatorType::LOGICAL_PROJECTION);
  ExpressionPointer list = argument != nullptr ? OuterList(*argument, *call.children[0]) : nullptr;
  if (list == nullptr) return;

  auto elements = duckdb::make_uniq<duckdb::BoundUnnestExpression>(call.returned_types[0]);
  elements->ChildMutable() = std::move(list);
  auto unnest = duckdb::make_uniq<duckdb::LogicalUnnest>(call.table_index);
  unnest->expressions.push_back(std::move(elements));
  unnest->children.push_back(std::move(join.children[0]));
  operation = std::move(unnest);
}

}  // namespace

void RemoveListJoins(duckdb::ClientContext& context, OperatorPointer& plan) {
  for (ExpressionPointer& expression : plan->expressions) {
    if (plan->type == LogicalOperatorType::LOGICAL_FILTER) {
      ReplaceAny(context, expression, plan->children[0]);
    } else if (plan->type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY) {
      ExpressionPointer& filter = expression->Cast<duckdb::BoundAggregateExpression>().GetFilterMutable();
      if (filter) ReplaceAny(context, filter, plan->children[0]);
    }
  }
  for (OperatorPointer& child : plan->children) RemoveListJoins(context, child);
  if (plan->type == LogicalOperatorType::LOGICAL_DEPENDENT_JOIN) ReplaceLateralUnnest(plan);
}

}  // namespace fulmar::sql
