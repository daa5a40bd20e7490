#pragma once

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/operator/logical_create_table.hpp>
#include <duckdb/planner/operator/logical_insert.hpp>

// Plans the statements that add rows. The rows are ordered by the table's partition levels and sort key, cut into
// tablets and stored, and the tablets are then added to the statement's transaction together.
namespace fulmar::sql {

// While this setting is true, rows are not sorted, and a statement whose rows turn out to be out of order fails with
// sqlstate::kOutOfOrder. Only the database of a load has it.
inline constexpr const char* kAssumeOrderSetting = "assume_rows_in_order";

// For Catalog::PlanInsert, which also serves COPY FROM.
duckdb::PhysicalOperator& PlanInsert(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                     duckdb::LogicalInsert& insert, duckdb::PhysicalOperator& rows);

// For Catalog::PlanCreateTableAs. The table is created when the plan runs.
duckdb::PhysicalOperator& PlanCreateTableAs(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                            duckdb::LogicalCreateTable& create, duckdb::PhysicalOperator& rows);

}  // namespace fulmar::sql
