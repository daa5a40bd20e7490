#pragma once

#include <duckdb/main/database.hpp>

namespace fulmar::sql {

// Makes system.tables, system.tablets, system.tablet_columns and system.commits readable. Each shows the snapshot of
// the transaction that reads it.
void RegisterSystemTables(duckdb::DatabaseInstance& instance);

}  // namespace fulmar::sql
