#include "sql/native/join/join_sides.h"

#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <set>

#include "sql/logical_plans.h"
#include "sql/native/join/row_estimates.h"
#include "sql/native/replacement.h"
#include "sql/scan/scan_plan.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalComparisonJoin;
using duckdb::LogicalOperator;

// Building fewer takes about as long as estimating them.
constexpr double kLeastRows = 1 << 17;
// Estimates are rough, and DuckDB had its reasons.
constexpr double kLeastGain = 2;
// The index and the filter of a row, counted in columns.
constexpr double kRowOverhead = 2;

uint64_t LargestTable(LogicalOperator& operation) {
  const ScanPlan* scan = ScanPlan::Of(operation);
  uint64_t rows = scan != nullptr ? scan->program.Table().Rows() : 0;
  for (const auto& child : operation.children) rows = std::max(rows, LargestTable(*child));
  return rows;
}

double BuildCost(LogicalOperator& side, double rows) {
  return rows * (kRowOverhead + static_cast<double>(side.GetColumnBindings().size()));
}

bool ShouldSwap(LogicalComparisonJoin& join, RowEstimates& estimates) {
  if (join.join_type != duckdb::JoinType::INNER || static_cast<double>(LargestTable(*join.children[1])) < kLeastRows)
    return false;
  const std::optional<double> build = estimates.Of(*join.children[1]);
  const std::optional<double> probe = build >= kLeastRows ? estimates.Of(*join.children[0]) : std::nullopt;
  return build && probe && BuildCost(*join.children[1], *build) > kLeastGain * BuildCost(*join.children[0], *probe);
}

void Swap(LogicalComparisonJoin& join) {
  std::swap(join.children[0], join.children[1]);
  std::swap(join.left_projection_map, join.right_projection_map);
  for (duckdb::JoinCondition& condition : join.conditions) {
    if (!condition.IsComparison()) continue;
    condition = duckdb::JoinCondition(condition.GetRHS().Copy(), condition.GetLHS().Copy(),
                                      duckdb::FlipComparisonExpression(condition.GetComparisonType()));
  }
  join.filter_pushdown.reset();
}

// Operators above may know the columns by their order, so a projection restores that.
void SwapBelowProjection(duckdb::Binder& binder, OperatorPointer& operation) {
  auto columns = ColumnsOf(*operation);
  const auto bindings = operation->GetColumnBindings();
  Swap(operation->Cast<LogicalComparisonJoin>());
  const duckdb::idx_t rows = operation->estimated_cardinality;
  auto projection = duckdb::make_uniq<duckdb::LogicalProjection>(binder.GenerateTableIndex(), std::move(columns));
  projection->children.push_back(std::move(operation));
  operation =
      duckdb::make_uniq<Replacement>(bindings, duckdb::vector<duckdb::TableIndex>(), rows, std::move(projection));
}

}  // namespace

void ChooseBuildSides(duckdb::Optimizer& optimizer, OperatorPointer& plan) {
  RowEstimates estimates(optimizer.GetContext());
  std::set<const LogicalOperator*> swaps;
  // All are judged before any is swapped, since estimates can't see through a replacement.
  ForEachOperator(plan, [&](OperatorPointer& operation) {
    if (operation->type == duckdb::LogicalOperatorType::LOGICAL_COMPARISON_JOIN &&
        ShouldSwap(operation->Cast<LogicalComparisonJoin>(), estimates)) {
      swaps.insert(operation.get());
    }
  });
  ForEachOperator(plan, [&](OperatorPointer& operation) {
    if (swaps.erase(operation.get()) > 0) SwapBelowProjection(optimizer.binder, operation);
  });
}

}  // namespace fulmar::sql
