#include "sql/scan/pushed_filters.h"

#include <algorithm>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/filter/expression_filter.hpp>

#include "sql/scan/expression_lowerer.h"
#include "sql/scan/partition_conditions.h"
#include "sql/scan/value_tests.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::Expression;
using duckdb::ExpressionFilter;
using duckdb::ExpressionType;

void SplitConjuncts(const Expression& predicate, std::vector<const Expression*>& conjuncts) {
  if (predicate.GetExpressionType() != ExpressionType::CONJUNCTION_AND) return conjuncts.push_back(&predicate);
  for (const auto& argument : ArgumentsOf(predicate)) SplitConjuncts(*argument, conjuncts);
}

// A copy of a filter on one column in which `reference` stands for the column.
duckdb::unique_ptr<Expression> WithColumn(const Expression& predicate, const Expression& reference) {
  auto copy = predicate.Copy();
  ExpressionFilter::ReplaceExpressionRecursive(copy, reference);
  return copy;
}

// The parts of a filter that all hold for each wanted row, with the wrappers that mark them optional taken off.
void Unwrap(const Expression& predicate, std::vector<const Expression*>& parts) {
  std::vector<const Expression*> conjuncts;
  SplitConjuncts(predicate, conjuncts);
  for (const Expression* conjunct : conjuncts) {
    if (const auto inner = ExpressionFilter::GetOptionalFilterChild(*conjunct)) {
      Unwrap(*inner, parts);
    } else {
      parts.push_back(conjunct);
    }
  }
}

duckdb::shared_ptr<duckdb::DynamicFilterData> MovingBoundOf(const Expression& predicate) {
  const auto& arguments = ArgumentsOf(predicate);
  // With NULLS FIRST it comes as "column IS NULL OR bound".
  if (predicate.GetExpressionType() == ExpressionType::CONJUNCTION_OR && arguments.size() == 2 &&
      arguments[0]->GetExpressionType() == ExpressionType::OPERATOR_IS_NULL) {
    return MovingBoundOf(*arguments[1]);
  }
  if (!IsCall(predicate, duckdb::DynamicFilterScalarFun::NAME, 1) ||
      arguments[0]->GetExpressionClass() != duckdb::ExpressionClass::BOUND_REF) {
    return nullptr;
  }
  return predicate.Cast<duckdb::BoundFunctionExpression>()
      .BindInfo()
      ->Cast<duckdb::DynamicFilterFunctionData>()
      .filter_data;
}

}  // namespace

std::optional<format::ValueSet> PushedFilters::MovingBound::Current() const {
  if (!data->initialized) return std::nullopt;
  const auto comparison = data->ToExpression(duckdb::BoundReferenceExpression(type, 0));
  const duckdb::Value* bound = ConstantOf(*ArgumentsOf(*comparison)[1]);
  if (bound->IsNull() || TestedExpression(*comparison) == nullptr) return std::nullopt;
  auto values = AcceptedValues(*comparison, false, ToKey(*bound), ToKey);
  if (values) values->accepts_null = true;
  return values;
}

PushedFilters::PushedFilters(duckdb::ClientContext& context, const duckdb::vector<duckdb::ColumnIndex>& columns,
                             const duckdb::TableFilterSet* filters, ScanPlan& plan) {
  if (filters == nullptr) return;
  std::vector<duckdb::unique_ptr<Expression>> known_to_hold;
  for (const auto& entry : *filters) {
    const duckdb::column_t position = columns[entry.GetIndex()].GetPrimaryIndex();
    const duckdb::LogicalType type = duckdb::IsVirtualColumn(position)
                                         ? VirtualColumns().at(position).type
                                         : plan.table.GetColumn(duckdb::LogicalIndex(position)).Type();
    const duckdb::BoundReferenceExpression column(type, position);
    std::vector<const Expression*> conjuncts;
    SplitConjuncts(*ExpressionFilter::GetExpressionFilter(entry.Filter(), "PushedFilters").expr, conjuncts);

    for (const Expression* conjunct : conjuncts) {
      std::vector<const Expression*> parts;
      Unwrap(*conjunct, parts);
      bool is_native = true;
      for (const Expression* part : parts) {
        const Expression& predicate = *known_to_hold.emplace_back(WithColumn(*part, column));
        const auto lowered = ExpressionLowerer(plan.program).Predicate(predicate);
        if (lowered) plan.filters.push_back(*lowered);
        is_native &= lowered.has_value();
        if (auto bound = MovingBoundOf(predicate)) {
          if (const auto node = ExpressionLowerer(plan.program).Value(column))
            moving_bound = {*node, type, std::move(bound)};
        }
      }
      // Plain optional filters are meant for zone maps only, and are TRUE when evaluated.
      if (is_native || IsCall(*conjunct, duckdb::OptionalFilterScalarFun::NAME, 1)) continue;
      residuals.push_back(
          {entry.GetIndex(), type, conjunct->Copy(), ExpressionFilter::IsOptionalExpression(*conjunct)});
    }
  }
  std::ranges::stable_sort(residuals, {}, &Residual::is_optional);
  plan.conditions = PartitionConditions(context, plan.table, known_to_hold);
}

}  // namespace fulmar::sql
