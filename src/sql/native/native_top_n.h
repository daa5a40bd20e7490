#pragma once

#include <duckdb/planner/logical_operator.hpp>

namespace fulmar::sql {

// If the operator is a top-N that the native engine can do, makes the scan below it give only the winning rows. The
// operators above the scan stay, and DuckDB computes, orders and offsets those few rows.
bool TryNativeTopN(duckdb::ClientContext& context, duckdb::LogicalOperator& operation);

}  // namespace fulmar::sql
