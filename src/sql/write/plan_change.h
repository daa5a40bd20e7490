#pragma once

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/operator/logical_delete.hpp>
#include <duckdb/planner/operator/logical_merge_into.hpp>
#include <duckdb/planner/operator/logical_update.hpp>

// Plans the statements that change rows, for the members of Catalog with these names. A changed row is deleted and
// written again. TRUNCATE comes as a DELETE, and an INSERT with ON CONFLICT as a MERGE.
namespace fulmar::sql {

duckdb::PhysicalOperator& PlanUpdate(duckdb::PhysicalPlanGenerator& planner, duckdb::LogicalUpdate& update,
                                     duckdb::PhysicalOperator& rows);
duckdb::PhysicalOperator& PlanDelete(duckdb::PhysicalPlanGenerator& planner, duckdb::LogicalDelete& deletion,
                                     duckdb::PhysicalOperator& rows);
duckdb::PhysicalOperator& PlanMergeInto(duckdb::PhysicalPlanGenerator& planner, duckdb::LogicalMergeInto& merge,
                                        duckdb::PhysicalOperator& rows);

}  // namespace fulmar::sql
