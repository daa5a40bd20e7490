#pragma once

#include <duckdb/planner/expression.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <duckdb/planner/operator/logical_empty_result.hpp>
#include <string>

#include "sql/logical_plans.h"
#include "sql/rollups/expressions.h"

// DuckDB's logical plans, as they travel between servers.
namespace fulmar::sql::distributed {

using rollups::ExpressionPointer;
using rollups::Expressions;

// A leaf that stands for rows of an earlier stage.
class ExchangeLeaf : public duckdb::LogicalEmptyResult {
 public:
  using LogicalEmptyResult::LogicalEmptyResult;

  duckdb::idx_t EstimateCardinality(duckdb::ClientContext& /*context*/) override { return estimated_cardinality; }
};

// With the estimates and statistics that DuckDB's own form leaves out. Throws if some part has no such form.
std::string Pack(OperatorPointer& plan);
// The context's transaction reads the snapshot that the plan was made for.
OperatorPointer Unpack(duckdb::ClientContext& context, const std::string& bytes);

}  // namespace fulmar::sql::distributed
