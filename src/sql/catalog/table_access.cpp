#include "sql/catalog/table_access.h"

#include <duckdb/main/client_context.hpp>
#include <duckdb/planner/binder.hpp>

#include "sql/catalog/attach.h"
#include "sql/catalog/database_catalog.h"
#include "sql/catalog/database_transaction.h"
#include "sql/catalog/table_entry.h"
#include "sql/errors.h"

namespace fulmar::sql {

duckdb::Catalog& DatabaseOf(duckdb::ClientContext& context) {
  return duckdb::Catalog::GetCatalog(context, kDatabaseName);
}

table::Transaction& TransactionOf(duckdb::ClientContext& context, duckdb::Catalog& database) {
  return DatabaseTransaction::Of(context, database).Changes();
}

table::Transaction& TransactionOf(duckdb::ClientContext& context) {
  return TransactionOf(context, DatabaseOf(context));
}

duckdb::TableCatalogEntry& StoredTableNamed(duckdb::ClientContext& context, duckdb::QualifiedName name) {
  duckdb::Binder::BindSchemaOrCatalog(context, name);
  duckdb::CatalogEntry& entry = duckdb::Catalog::GetEntry(context, duckdb::CatalogType::TABLE_ENTRY, name);
  if (entry.type != duckdb::CatalogType::TABLE_ENTRY || entry.ParentCatalog().GetName() != kDatabaseName) {
    ThrowForDuckDb(Error(sqlstate::kWrongObjectType, "{} is not a stored table", name.ToString()));
  }
  return entry.Cast<duckdb::TableCatalogEntry>();
}

const catalog::TableDefinition& DefinitionOf(const duckdb::TableCatalogEntry& table) {
  return table.Cast<TableEntry>().Definition();
}

std::vector<PartitionKey> BindPartitionKeys(duckdb::ClientContext& context, const duckdb::TableCatalogEntry& table) {
  PartitionKeyCache& cache = table.catalog.Cast<DatabaseCatalog>().PartitionKeys();
  return CalledByDuckDb(
      [&] { return cache.Get(*context.db, table.Cast<TableEntry>().Snapshot()->SharedDefinition()); });
}

duckdb::optional_ptr<duckdb::TableCatalogEntry> CreateTableForQuery(duckdb::ClientContext& context,
                                                                    duckdb::BoundCreateTableInfo& info) {
  auto entry = info.schema.CreateTable(info.schema.GetCatalogTransaction(context), info);
  return entry ? &entry->Cast<duckdb::TableCatalogEntry>() : nullptr;
}

}  // namespace fulmar::sql
