#include "sql/distributed/estimate.h"

#include <duckdb/planner/operator/logical_join.hpp>

#include "sql/distributed/relation.h"

namespace fulmar::sql::distributed {
namespace {

// Whether its rows are in proportion to those of each of its inputs.
bool IsProduct(const duckdb::LogicalOperator& plan) {
  using enum duckdb::JoinType;
  if (plan.type != duckdb::LogicalOperatorType::LOGICAL_COMPARISON_JOIN) return false;
  const duckdb::JoinType type = plan.Cast<duckdb::LogicalJoin>().join_type;
  return type == INNER || type == SEMI || type == RIGHT_SEMI;
}

}  // namespace

Estimate EstimateOf(const duckdb::LogicalOperator& plan) {
  if (const auto* leaf = dynamic_cast<const OutputLeaf*>(&plan)) {
    return {leaf->output->planned_rows, static_cast<double>(leaf->output->rows)};
  }
  const bool is_product = plan.children.empty() || IsProduct(plan);
  double planned = 1;
  double correction = is_product ? 1 : 0;
  for (const auto& child : plan.children) {
    const Estimate input = EstimateOf(*child);
    planned = std::max(planned, input.planned);
    const double error = input.expected / input.planned;
    correction = is_product ? correction * error : std::max(correction, error);
  }
  if (plan.has_estimated_cardinality) planned = std::max(1.0, static_cast<double>(plan.estimated_cardinality));
  return {planned, planned * correction};
}

}  // namespace fulmar::sql::distributed
