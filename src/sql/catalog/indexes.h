#pragma once

#include <duckdb/catalog/catalog_entry/index_catalog_entry.hpp>
#include <duckdb/parser/parsed_data/create_index_info.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <memory>

#include "catalog/table_definition.h"
#include "sql/catalog/system_rows.h"

// Indexes as SQL has them. The statements change only a table's definition, and compaction brings its tablets in line.
namespace fulmar::sql {

// Throws for an index that the table can't have.
void AddIndex(const duckdb::CreateIndexInfo& info, catalog::TableDefinition& table);

// A plan that calls CreateIndex on the table's schema.
duckdb::unique_ptr<duckdb::LogicalOperator> PlanCreateIndex(const duckdb::CreateIndexInfo& info,
                                                            duckdb::TableCatalogEntry& table);

std::unique_ptr<duckdb::IndexCatalogEntry> MakeIndexEntry(duckdb::SchemaCatalogEntry& schema,
                                                          const catalog::TableDefinition& table,
                                                          const catalog::IndexDefinition& index);

// system.indexes. It opens the tablets of the tables that have an index.
SystemTable IndexesTable();

}  // namespace fulmar::sql
