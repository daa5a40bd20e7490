#pragma once

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/planner/parsed_data/bound_create_table_info.hpp>
#include <vector>

#include "sql/catalog/partition_keys.h"
#include "table/transaction.h"

// How operators get from DuckDB's view of a Fulmar table to the catalog's. Failures are thrown as DuckDB exceptions.
namespace fulmar::sql {

// The database `fulmar`.
duckdb::Catalog& DatabaseOf(duckdb::ClientContext& context);

// The transaction of the statement that `context` is running. `database` is entry.ParentCatalog(). DuckDB commits it
// or rolls it back; it outlives the statement's operators.
table::Transaction& TransactionOf(duckdb::ClientContext& context, duckdb::Catalog& database);
table::Transaction& TransactionOf(duckdb::ClientContext& context);

// The table that a name means in the session. Throws unless it is one of the database's.
duckdb::TableCatalogEntry& StoredTableNamed(duckdb::ClientContext& context, duckdb::QualifiedName name);

// The entry's columns are those of the definition, in order.
const catalog::TableDefinition& DefinitionOf(const duckdb::TableCatalogEntry& table);

// One for each partition level, outermost first.
std::vector<PartitionKey> BindPartitionKeys(duckdb::ClientContext& context, const duckdb::TableCatalogEntry& table);

// Creates the empty table of a CREATE TABLE AS, honouring OR REPLACE. Call it when the plan runs, not when it is
// made. Null when IF NOT EXISTS found the name taken: write nothing then. The entry lasts as long as the transaction.
duckdb::optional_ptr<duckdb::TableCatalogEntry> CreateTableForQuery(duckdb::ClientContext& context,
                                                                    duckdb::BoundCreateTableInfo& info);

}  // namespace fulmar::sql
