#pragma once

#include <duckdb/planner/logical_operator.hpp>

namespace fulmar::sql::distributed {

// Of the rows that a plan on the root gives.
struct Estimate {
  // By DuckDB's optimizer.
  double planned = 1;
  // The same, corrected by what the stages so far have counted.
  double expected = 1;
};

Estimate EstimateOf(const duckdb::LogicalOperator& plan);

}  // namespace fulmar::sql::distributed
