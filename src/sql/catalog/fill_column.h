#pragma once

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/operator/logical_update.hpp>

// DuckDB's parser turns ADD COLUMN with a default that is not a literal, such as now(), into three statements: add the
// column, UPDATE it in every row, set its default. That one form of UPDATE needs no tablet to be rewritten.
namespace fulmar::sql {

// Throws unless `value` is the same for all rows.
void RequireOneValue(const duckdb::Expression& value);

// Throws unless `update` sets, in every row, the column that its transaction has just added.
void BindFillColumn(duckdb::ClientContext& context, const duckdb::LogicalProjection& rows,
                    duckdb::LogicalUpdate& update);
duckdb::PhysicalOperator& PlanFillColumn(duckdb::PhysicalPlanGenerator& planner, duckdb::LogicalUpdate& update);

}  // namespace fulmar::sql
