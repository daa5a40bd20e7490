#pragma once

#include <duckdb/optimizer/optimizer.hpp>

namespace fulmar::sql {

// Swaps the sides of the inner joins in which, by RowEstimates, the build side would take much more than the other.
void ChooseBuildSides(duckdb::Optimizer& optimizer, duckdb::unique_ptr<duckdb::LogicalOperator>& plan);

}  // namespace fulmar::sql
