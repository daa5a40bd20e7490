#pragma once

#include <duckdb/planner/expression.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <functional>

// What the passes over DuckDB's logical plans have in common.
namespace fulmar::sql {

using OperatorPointer = duckdb::unique_ptr<duckdb::LogicalOperator>;

// Visits each operator before its children. `visit` may replace it.
void ForEachOperator(OperatorPointer& plan, const std::function<void(OperatorPointer&)>& visit);

// References to all of the operator's columns.
duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> ColumnsOf(duckdb::LogicalOperator& operation);

}  // namespace fulmar::sql
