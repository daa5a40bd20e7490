#pragma once

#include <duckdb/main/database.hpp>

namespace fulmar::sql {

// Registers the table scan, the `native` setting, and the optimizer pass that moves the largest subtrees it can, from
// the scans upward, to the native engine. Call it once, before the first connection.
void RegisterNativeEngine(duckdb::DatabaseInstance& database);

}  // namespace fulmar::sql
