#pragma once

#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/operator/logical_update.hpp>

// Adjusts what DuckDB's binder makes of the statements that change rows.
namespace fulmar::sql {

// For TableCatalogEntry::BindUpdateConstraints: has the update set each of its table's other columns to itself.
void BindWholeRows(duckdb::Binder& binder, duckdb::LogicalGet& scan, duckdb::LogicalProjection& rows,
                   duckdb::LogicalUpdate& update);

// For each bound statement. Throws if it changes a table's rows in one place and writes to the table in another.
void FinishBindingChanges(duckdb::Binder& binder, duckdb::LogicalOperator& plan);

}  // namespace fulmar::sql
