#include "sql/native/distinct_aggregates.h"

#include <duckdb/optimizer/multi_stage_aggregate_rewriter.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_materialized_cte.hpp>
#include <set>

#include "sql/logical_plans.h"
#include "sql/scan/scan_plan.h"

namespace fulmar::sql {
namespace {

using duckdb::Expression;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

// It works on no text or list but to compare it.
bool IsCheap(const Expression& expression) {
  const bool compares = duckdb::BoundComparisonExpression::IsComparison(expression) ||
                        expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_OPERATOR;
  bool is_cheap = true;
  duckdb::ExpressionIterator::EnumerateChildren(expression, [&](const Expression& argument) {
    const bool is_fixed = duckdb::TypeIsConstantSize(argument.GetReturnType().InternalType());
    is_cheap &= (compares || is_fixed || argument.IsFoldable()) && IsCheap(argument);
  });
  return is_cheap;
}

bool IsCheapScan(LogicalOperator& operation) {
  if (const ScanPlan* scan = ScanPlan::Of(operation)) return scan->rollup == nullptr;
  const auto may_repeat = [](const auto& expression) {
    return IsCheap(*expression) && !expression->IsVolatile() && !expression->HasParameter();
  };
  return (operation.type == LogicalOperatorType::LOGICAL_FILTER ||
          operation.type == LogicalOperatorType::LOGICAL_PROJECTION) &&
         std::ranges::all_of(operation.expressions, may_repeat) && IsCheapScan(*operation.children[0]);
}

bool IsCte(const LogicalOperator& operation) { return operation.type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE; }

// DuckDB's rewriter takes all aggregations of a plan or none, and does better later for those above other operators.
bool IsWorthIt(OperatorPointer& plan) {
  bool has_branches = false;
  bool are_all_cheap = true;
  ForEachOperator(plan, [&](OperatorPointer& operation) {
    if (operation->type != LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY) return;
    auto& aggregate = operation->Cast<duckdb::LogicalAggregate>();
    const auto is_distinct = [](const auto& call) {
      return call->template Cast<duckdb::BoundAggregateExpression>().IsDistinct();
    };
    const auto is_volatile = [](const auto& value) { return value->IsVolatile(); };
    if (std::ranges::none_of(aggregate.expressions, is_distinct)) return;
    has_branches |= aggregate.expressions.size() > 1;
    // The rewriter moves volatile arguments and keys into the input.
    are_all_cheap &= std::ranges::none_of(aggregate.expressions, is_volatile) &&
                     std::ranges::none_of(aggregate.groups, is_volatile) && IsCheapScan(*aggregate.children[0]);
  });
  return has_branches && are_all_cheap;
}

}  // namespace

void ScanForEachDistinctCall(duckdb::Optimizer& optimizer, OperatorPointer& plan) {
  if (!IsWorthIt(plan)) return;
  std::set<const LogicalOperator*> given;
  ForEachOperator(plan, [&](OperatorPointer& operation) {
    if (IsCte(*operation)) given.insert(operation.get());
  });
  duckdb::MultiStageAggregateRewriter(optimizer, duckdb::AggregateRewritePolicy::MANDATORY, /*rewrite_distinct=*/true)
      .VisitOperator(plan);
  ForEachOperator(plan, [&](OperatorPointer& cte) {
    if (!IsCte(*cte) || given.contains(cte.get()) || !IsCheapScan(*cte->children[0])) return;
    cte->Cast<duckdb::LogicalMaterializedCTE>().materialize = duckdb::CTEMaterialize::CTE_MATERIALIZE_NEVER;
  });
}

}  // namespace fulmar::sql
