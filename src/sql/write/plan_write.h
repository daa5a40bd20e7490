#pragma once

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/operator/logical_create_table.hpp>
#include <duckdb/planner/operator/logical_insert.hpp>

// Plans the statements that add rows. Many rows for a table with no key are ordered by its partition levels and sort
// key, cut into tablets and stored by all threads. Any others are given to the transaction's Write.
namespace fulmar::sql {

// While a session has a state of this name, rows are not sorted, and a statement whose rows turn out to be out of order
// fails with sqlstate::kOutOfOrder. Only a load gives it one.
inline constexpr const char* kAssumeOrderKey = "fulmar_assume_order";

// For Catalog::PlanInsert, which also serves COPY FROM.
duckdb::PhysicalOperator& PlanInsert(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                     duckdb::LogicalInsert& insert, duckdb::PhysicalOperator& rows);

// For Catalog::PlanCreateTableAs. The table is created when the plan runs.
duckdb::PhysicalOperator& PlanCreateTableAs(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                            duckdb::LogicalCreateTable& create, duckdb::PhysicalOperator& rows);

}  // namespace fulmar::sql
