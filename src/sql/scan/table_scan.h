#pragma once

#include <duckdb/function/table_function.hpp>
#include <memory>

#include "catalog/table_snapshot.h"

namespace fulmar::sql {

// The table function that reads `snapshot`, for TableCatalogEntry::GetScanFunction. The entry's columns are those of
// the snapshot's definition, in order, and the entry outlives the transaction's queries.
duckdb::TableFunction BindTableScan(duckdb::TableCatalogEntry& entry,
                                    std::shared_ptr<const catalog::TableSnapshot> snapshot,
                                    duckdb::unique_ptr<duckdb::FunctionData>& bind_data);

// Registers that function by name, which copying a plan needs.
void RegisterTableScan(duckdb::DatabaseInstance& database);

// What DuckDB's planner may assume about the column at `position`, for TableCatalogEntry::GetStatistics.
duckdb::unique_ptr<duckdb::BaseStatistics> PlannerStatistics(const catalog::TableSnapshot& snapshot, size_t position,
                                                             const duckdb::LogicalType& type);

}  // namespace fulmar::sql
