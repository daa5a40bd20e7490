#pragma once

#include <duckdb/function/table_function.hpp>
#include <functional>
#include <memory>

#include "catalog/table_snapshot.h"

namespace duckdb {
class PhysicalTableScan;
}

namespace fulmar::sql {

// The table function that reads `snapshot`, for TableCatalogEntry::GetScanFunction. The entry's columns are those of
// the snapshot's definition, in order, and the entry outlives the transaction's queries.
duckdb::TableFunction BindTableScan(duckdb::TableCatalogEntry& entry,
                                    std::shared_ptr<const catalog::TableSnapshot> snapshot,
                                    duckdb::unique_ptr<duckdb::FunctionData>& bind_data);

// What the scans of all kinds of table share: they apply every filter on one column, and a copy of their plan finds the
// table by its name. The caller sets get_table_entry.
duckdb::TableFunction TableReadingFunction(const char* name, duckdb::table_function_t read,
                                           duckdb::table_function_init_global_t start,
                                           duckdb::table_function_init_local_t start_thread);

// Reads on this thread the rows of a plain scan that have a value from `range` in an integer column of its table.
void ReadRange(duckdb::ClientContext& context, const duckdb::PhysicalTableScan& scan, size_t position,
               format::Interval range, const std::function<void(duckdb::DataChunk&)>& take);

// Registers BindTableScan's function by name, which copying a plan needs.
void RegisterTableScan(duckdb::DatabaseInstance& database);

// What DuckDB's planner may assume about the column at `position`, for TableCatalogEntry::GetStatistics.
duckdb::unique_ptr<duckdb::BaseStatistics> PlannerStatistics(const catalog::TableSnapshot& snapshot, size_t position,
                                                             const duckdb::LogicalType& type);

}  // namespace fulmar::sql
