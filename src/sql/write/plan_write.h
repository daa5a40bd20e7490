#pragma once

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/operator/logical_create_table.hpp>
#include <duckdb/planner/operator/logical_insert.hpp>

#include "catalog/table_definition.h"

// Plans the statements that add rows. The rows are ordered by the table's partition levels and sort key, cut into
// tablets and stored, and the tablets are then committed together.
namespace fulmar::sql {

// For Catalog::PlanInsert, which also serves COPY FROM. `table` is the definition behind `insert.table`.
duckdb::PhysicalOperator& PlanInsert(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                     duckdb::LogicalInsert& insert, catalog::TableDefinition table,
                                     duckdb::PhysicalOperator& rows);

// For Catalog::PlanCreateTableAs. `table` is the checked definition of the table to create, which exists only once
// its rows are committed with it.
duckdb::PhysicalOperator& PlanCreateTableAs(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                            duckdb::LogicalCreateTable& create, catalog::TableDefinition table,
                                            duckdb::PhysicalOperator& rows);

}  // namespace fulmar::sql
