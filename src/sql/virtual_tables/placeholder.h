#pragma once

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <memory>

#include "sql/virtual_tables/definition.h"

// To DuckDB's binder, a virtual table is a view of a table function that has its columns and can't be run. Routing
// puts real tables in the function's place.
namespace fulmar::sql::virtual_tables {

void RegisterPlaceholder(duckdb::DatabaseInstance& database);

// For a view that is a virtual table.
std::unique_ptr<duckdb::CatalogEntry> MakeEntry(duckdb::SchemaCatalogEntry& schema,
                                                const catalog::ViewDefinition& view);

// Null unless the operator is a placeholder.
std::shared_ptr<const Definition> DefinitionAt(const duckdb::LogicalOperator& operation);

}  // namespace fulmar::sql::virtual_tables
