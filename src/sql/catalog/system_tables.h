#pragma once

#include <duckdb/main/database.hpp>

namespace fulmar::sql {

// Makes each of SystemTables() readable, as system.NAME and as fulmar_NAME(). Each is given the transaction that reads
// it.
void RegisterSystemTables(duckdb::DatabaseInstance& instance);

}  // namespace fulmar::sql
