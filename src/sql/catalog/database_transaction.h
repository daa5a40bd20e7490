#pragma once

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/transaction/transaction.hpp>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "sql/access/rights.h"
#include "table/transaction.h"

namespace fulmar::sql {

namespace access {
class SessionRights;
}

// A catalog transaction as DuckDB sees it. It owns the entries that it shows to DuckDB, which are made on first use
// and last until it ends, so that an entry never shows two transactions' data. Thread-safe.
class DatabaseTransaction final : public duckdb::Transaction {
 public:
  DatabaseTransaction(duckdb::TransactionManager& owner, duckdb::ClientContext& client, table::Tables& tables);

  // Begins one, on the latest snapshot, if `context` has not yet used the database in its transaction.
  static DatabaseTransaction& Of(duckdb::ClientContext& context, duckdb::Catalog& database);

  std::shared_ptr<const access::Rights> Rights() const;
  table::Transaction& Changes();
  // Takes over one that has been begun elsewhere. It comes before any other use.
  void Continue(std::unique_ptr<table::Transaction> begun) { changes_ = std::move(begun); }

  duckdb::SchemaCatalogEntry& EntryOf(const catalog::Snapshot::Schema& schema);
  duckdb::CatalogEntry& EntryOf(duckdb::SchemaCatalogEntry& schema, const catalog::Snapshot::Table& table);
  duckdb::CatalogEntry& EntryOf(duckdb::SchemaCatalogEntry& schema, const catalog::Snapshot::View& view);

  // For fill_column.h: the definition that the latest ADD COLUMN made. One statement sets it and a later one reads it.
  std::shared_ptr<const catalog::TableDefinition> with_added_column;

 private:
  template <typename Definition, typename MakeEntry>
  duckdb::CatalogEntry& FindOrMake(const std::shared_ptr<const Definition>& definition, const MakeEntry& make_entry);

  table::Tables& tables_;
  const access::SessionRights* const rights_;
  std::mutex beginning_;
  // Begun on first use, which in a cluster may wait.
  std::unique_ptr<table::Transaction> changes_;
  std::mutex mutex_;
  // By definition.
  std::unordered_map<std::shared_ptr<const void>, std::unique_ptr<duckdb::CatalogEntry>> entries_;
};

}  // namespace fulmar::sql
