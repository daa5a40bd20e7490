#pragma once

#include <duckdb/main/database.hpp>
#include <memory>

#include "table/tables.h"

namespace fulmar::sql {

inline constexpr const char* kDatabaseName = "fulmar";

// Attaches `tables` as the database `fulmar`, which connections made afterwards start in, with the schema `public`.
// Also adds the system tables. Call it once, before the instance's configuration is locked. The instance shares
// `tables` until it is destroyed.
void AttachCatalog(duckdb::DuckDB& database, std::shared_ptr<table::Tables> tables);

}  // namespace fulmar::sql
