#pragma once

#include <duckdb/planner/logical_operator.hpp>

namespace fulmar::sql {

// DuckDB binds `value = ANY (list)` and `FROM t, unnest(list)` as correlated subqueries, which it runs by joining a
// table with its own distinct lists. In a plan that is bound but not yet decorrelated, this makes them list_contains
// and a plain UNNEST, which the native engine and indexes can take.
void RemoveListJoins(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::LogicalOperator>& plan);

}  // namespace fulmar::sql
