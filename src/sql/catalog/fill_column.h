#pragma once

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/operator/logical_update.hpp>

// DuckDB's parser turns ADD COLUMN with a default that is not a literal, such as now(), into three statements: add the
// column, UPDATE it in every row, set its default. With one value for all rows, that needs no tablet to be rewritten.
namespace fulmar::sql {

// False, with nothing changed, unless `update` gives one value to all rows of the column that its transaction has
// just added, with no change to the table's definition since.
bool TryBindFillColumn(duckdb::ClientContext& context, const duckdb::LogicalProjection& rows,
                       duckdb::LogicalUpdate& update);
duckdb::PhysicalOperator& PlanFillColumn(duckdb::PhysicalPlanGenerator& planner, duckdb::LogicalUpdate& update);

}  // namespace fulmar::sql
