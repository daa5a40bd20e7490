#include "sql/native/join/row_estimates.h"

#include <duckdb/planner/expression/list.hpp>

#include "engine/sample.h"
#include "sql/native/join/join_plan.h"
#include "sql/native/vector_words.h"
#include "sql/scan/pushed_filters.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalOperatorType;
using format::Interval;

double SizeOf(Interval range) {
  return range.Empty() ? 0 : static_cast<double>(format::Distance(range.low, range.high)) + 1;
}

}  // namespace

std::optional<double> RowEstimates::Of(duckdb::LogicalOperator& operation) {
  const auto known = rows_.find(&operation);
  return known != rows_.end() ? known->second : rows_.emplace(&operation, Estimate(operation)).first->second;
}

std::optional<double> RowEstimates::Estimate(duckdb::LogicalOperator& operation) {
  if (ScanPlan::Of(operation) != nullptr) return OfScan(operation.Cast<duckdb::LogicalGet>());
  if (operation.type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN)
    return OfJoin(operation.Cast<duckdb::LogicalComparisonJoin>());
  // A filter is left empty where all of it has moved into a scan.
  if (operation.type == LogicalOperatorType::LOGICAL_FILTER && operation.expressions.empty())
    return Of(*operation.children[0]);
  if (operation.type != LogicalOperatorType::LOGICAL_PROJECTION) return std::nullopt;
  const std::optional<double> rows = Of(*operation.children[0]);
  const auto bindings = operation.GetColumnBindings();
  for (size_t i = 0; i < bindings.size(); ++i) {
    if (const auto values = ValuesOf(*operation.expressions[i])) columns_[bindings[i]] = *values;
  }
  return rows;
}

std::optional<double> RowEstimates::OfScan(duckdb::LogicalGet& get) {
  ScanPlan plan = *ScanPlan::Of(get);
  if (plan.rollup || get.extra_info.sample_options) return std::nullopt;
  const PushedFilters pushed(context_, get.GetColumnIds(), &get.table_filters, plan);
  if (!std::ranges::all_of(pushed.residuals, &PushedFilters::Residual::is_optional)) return std::nullopt;

  const catalog::TableSnapshot& table = plan.program.Table();
  for (const duckdb::ColumnBinding binding : get.GetColumnBindings()) {
    if (get.GetColumnIds().empty()) break;
    const duckdb::ColumnIndex& column = get.GetColumnIndex(binding);
    if (column.IsVirtualColumn() || column.HasChildren()) continue;
    const catalog::ColumnStatistics statistics =
        table.Statistics(table.Definition().columns[column.GetPrimaryIndex()].id);
    Values& values = columns_[binding] = {static_cast<double>(table.Rows()),
                                          static_cast<double>(std::min(statistics.distinct_estimate, table.Rows()))};
    if (statistics.has_bounds && IsStoredAsInteger(get.GetColumnType(column))) {
      values.range = {std::get<int64_t>(statistics.minimum), std::get<int64_t>(statistics.maximum)};
    }
  }
  const engine::NodeId filter = plan.program.And(plan.filters);
  return engine::EstimateRows(plan.program, filter, plan.conditions);
}

std::optional<double> RowEstimates::OfJoin(duckdb::LogicalComparisonJoin& join) {
  const std::optional<double> left_rows =
      join.join_type == duckdb::JoinType::INNER ? Of(*join.children[0]) : std::nullopt;
  const std::optional<double> right_rows = left_rows ? Of(*join.children[1]) : std::nullopt;
  if (!right_rows) return std::nullopt;
  double combinations = 1;
  double widest = 1;
  double fewest_rows = std::numeric_limits<double>::infinity();
  for (const duckdb::JoinCondition& condition : join.conditions) {
    if (!condition.IsComparison() || !IsEquality(condition)) return std::nullopt;
    const std::optional<Values> left = ValuesOf(condition.GetLHS());
    const std::optional<Values> right = ValuesOf(condition.GetRHS());
    if (!left || !right) return std::nullopt;
    // DuckDB has given each scan a filter for the overlap, so their rows are those within it.
    const Interval overlap{std::max(left->range.low, right->range.low), std::min(left->range.high, right->range.high)};
    const auto within = [&](const Values& values) {
      return overlap.Empty() ? values.distinct : values.distinct * SizeOf(overlap) / SizeOf(values.range);
    };
    const double keys = std::max({within(*left), within(*right), 1.0});
    combinations *= keys;
    widest = std::max(widest, keys);
    fewest_rows = std::min({fewest_rows, left->table_rows, right->table_rows});
  }
  // The parts of a compound key are seldom independent: it tends to be the key of the smaller table.
  return *left_rows * *right_rows / std::max(widest, std::min(combinations, fewest_rows));
}

std::optional<RowEstimates::Values> RowEstimates::ValuesOf(const duckdb::Expression& expression) const {
  if (duckdb::BoundCastExpression::IsCast(expression) && expression.GetReturnType().IsIntegral()) {
    return ValuesOf(*expression.Cast<duckdb::BoundFunctionExpression>().GetChildren()[0]);
  }
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) return std::nullopt;
  const auto found = columns_.find(expression.Cast<duckdb::BoundColumnRefExpression>().Binding());
  return found != columns_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace fulmar::sql
