#include "sql/native/join/join_plan.h"

#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "sql/native/vector_words.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::BoundReferenceExpression;
using duckdb::Expression;
using duckdb::ExpressionType;
using duckdb::JoinType;

// A copy that reads the plan's residual columns. Its own references from `first_build` on are to the build side.
duckdb::unique_ptr<Expression> OverResidualColumns(const Expression& expression, size_t first_build, JoinPlan& plan) {
  auto copy = expression.Copy();
  duckdb::ExpressionIterator::VisitExpressionMutable<BoundReferenceExpression>(
      copy, [&](BoundReferenceExpression& reference, duckdb::unique_ptr<Expression>&) {
        const bool is_build = reference.Index() >= first_build;
        const JoinColumn column{is_build, reference.Index() - (is_build ? first_build : 0)};
        reference.IndexMutable() = std::ranges::find(plan.residual_columns, column) - plan.residual_columns.begin();
        if (reference.Index() < plan.residual_columns.size()) return;
        plan.residual_columns.push_back(column);
        plan.residual_types.push_back(reference.GetReturnType());
      });
  return copy;
}

void AddResidual(duckdb::unique_ptr<Expression> predicate, JoinPlan& plan) {
  plan.residual = plan.residual == nullptr
                      ? std::move(predicate)
                      : duckdb::make_uniq<duckdb::BoundConjunctionExpression>(
                            ExpressionType::CONJUNCTION_AND, std::move(plan.residual), std::move(predicate));
}

// That of EXISTS, or of IN on one value. It is NULL in more cases for IN on several, or in a correlated subquery.
bool HasSimpleMark(const duckdb::PhysicalHashJoin& join, const JoinPlan& plan) {
  if (plan.residual != nullptr) return false;
  if (join.delim_types.empty() && plan.keys.size() == 1) return true;
  return join.delim_types.size() + 1 != plan.keys.size() &&
         std::ranges::all_of(plan.keys, &JoinPlan::Key::matches_null);
}

}  // namespace

bool IsEquality(const duckdb::JoinCondition& condition) {
  return condition.GetComparisonType() == ExpressionType::COMPARE_EQUAL ||
         condition.GetComparisonType() == ExpressionType::COMPARE_NOT_DISTINCT_FROM;
}

JoinOutputs::JoinOutputs(const duckdb::PhysicalHashJoin& join) {
  if (join.join_type != JoinType::RIGHT_SEMI && join.join_type != JoinType::RIGHT_ANTI) {
    probe.assign(join.lhs_output_columns.col_idxs.begin(), join.lhs_output_columns.col_idxs.end());
  }
  // DuckDB numbers them as its table holds them: the conditions' columns, and then the others.
  for (const size_t held : join.rhs_output_columns.col_idxs) {
    build.push_back(held < join.conditions.size()
                        ? join.conditions[held].GetRHS().Cast<BoundReferenceExpression>().Index()
                        : join.payload_columns.col_idxs[held - join.conditions.size()]);
  }
}

std::optional<JoinColumn> JoinOutputs::At(size_t output) const {
  if (output < probe.size()) return JoinColumn{false, probe[output]};
  if (output - probe.size() < build.size()) return JoinColumn{true, build[output - probe.size()]};
  return std::nullopt;
}

std::optional<JoinPlan> JoinPlan::Of(const duckdb::PhysicalHashJoin& join) {
  JoinPlan plan{join.join_type, JoinOutputs(join), join.children[1].get().types};
  if (plan.type == JoinType::SINGLE || std::ranges::any_of(plan.build_types, &duckdb::LogicalType::IsNested)) {
    return std::nullopt;
  }
  for (const duckdb::JoinCondition& condition : join.conditions) {
    const Expression& probe = condition.GetLHS();
    const Expression& build = condition.GetRHS();
    if (probe.IsVolatile() || build.IsVolatile() || probe.GetReturnType() != build.GetReturnType()) return std::nullopt;
    if (!IsEquality(condition)) {
      auto left = OverResidualColumns(probe, SIZE_MAX, plan);
      AddResidual(duckdb::BoundComparisonExpression::Create(condition.GetComparisonType(), std::move(left),
                                                            OverResidualColumns(build, 0, plan)),
                  plan);
    } else if (HasOrderedKeys(probe.GetReturnType()) && !probe.GetReturnType().IsFloating()) {
      plan.keys.push_back({&probe, &build, condition.GetComparisonType() != ExpressionType::COMPARE_EQUAL,
                           !IsStoredAsInteger(probe.GetReturnType())});
    } else {
      return std::nullopt;
    }
  }
  if (join.predicate)
    AddResidual(OverResidualColumns(*join.predicate, join.children[0].get().types.size(), plan), plan);
  if (plan.keys.empty() || (plan.type == JoinType::MARK && !HasSimpleMark(join, plan))) return std::nullopt;
  return plan;
}

bool JoinPlan::GivesPairs() const {
  return type == JoinType::INNER || type == JoinType::LEFT || type == JoinType::RIGHT || type == JoinType::OUTER;
}

bool JoinPlan::TracksProbeRows() const {
  return type == JoinType::LEFT || type == JoinType::OUTER || type == JoinType::SEMI || type == JoinType::ANTI ||
         type == JoinType::MARK;
}

bool JoinPlan::TracksBuildRows() const {
  return type == JoinType::RIGHT || type == JoinType::OUTER || type == JoinType::RIGHT_SEMI ||
         type == JoinType::RIGHT_ANTI;
}

}  // namespace fulmar::sql
