#pragma once

#include <duckdb/main/database.hpp>
#include <memory>

#include "catalog/catalog.h"

namespace fulmar::sql {

inline constexpr const char* kDatabaseName = "fulmar";

// Attaches `catalog` as the database `fulmar`, which connections made afterwards start in, with the schema `public`.
// Also adds system.tables, system.tablets, system.tablet_columns and system.commits. Call it once, before
// the instance's configuration is locked. The instance shares the catalog until it is destroyed.
void AttachCatalog(duckdb::DuckDB& database, std::shared_ptr<catalog::Catalog> catalog);

}  // namespace fulmar::sql
