#pragma once

#include <duckdb/main/database.hpp>
#include <duckdb/optimizer/optimizer.hpp>

namespace fulmar::sql {

// Registers the table scan, the `native` setting, and the optimizer pass that moves the largest subtrees it can, from
// the scans upward, to the native engine. Call it once, before the first connection.
void RegisterNativeEngine(duckdb::DatabaseInstance& database);

// That pass, for a plan that DuckDB's optimizer does not see.
void LowerToNative(duckdb::Optimizer& optimizer, duckdb::unique_ptr<duckdb::LogicalOperator>& plan);

}  // namespace fulmar::sql
