#include "sql/catalog/attach.h"

#include <duckdb/catalog/catalog_search_path.hpp>
#include <duckdb/main/attached_database.hpp>
#include <duckdb/main/client_data.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/parser/parsed_data/attach_info.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/extension_callback.hpp>
#include <duckdb/planner/planner_extension.hpp>
#include <duckdb/storage/storage_extension.hpp>

#include "sql/catalog/database_catalog.h"
#include "sql/catalog/duckdb_database_manager.h"
#include "sql/catalog/system_tables.h"
#include "sql/catalog/transaction_manager.h"
#include "sql/catalog/unsupported.h"
#include "sql/write/bind_change.h"

namespace fulmar::sql {
namespace {

// Hands the catalog to the one database that is attached with it.
struct CatalogToAttach final : duckdb::StorageExtensionInfo {
  explicit CatalogToAttach(std::shared_ptr<table::Tables> opened) : tables(std::move(opened)) {}

  std::shared_ptr<table::Tables> tables;
};

duckdb::unique_ptr<duckdb::Catalog> MakeCatalog(duckdb::optional_ptr<duckdb::StorageExtensionInfo> /*storage*/,
                                                duckdb::ClientContext& /*context*/, duckdb::AttachedDatabase& database,
                                                const std::string& /*name*/, duckdb::AttachInfo& /*info*/,
                                                duckdb::AttachOptions& /*options*/) {
  return duckdb::make_uniq<DatabaseCatalog>(database);
}

duckdb::unique_ptr<duckdb::TransactionManager> MakeTransactionManager(
    duckdb::optional_ptr<duckdb::StorageExtensionInfo> storage, duckdb::AttachedDatabase& database,
    duckdb::Catalog& /*catalog*/) {
  std::shared_ptr<table::Tables> tables = std::move(static_cast<CatalogToAttach&>(*storage).tables);
  if (!tables) ThrowUnsupported("attaching a second Fulmar database");
  return duckdb::make_uniq<TransactionManager>(database, std::move(tables));
}

struct StartInDefaultSchema final : duckdb::ExtensionCallback {
  void OnConnectionOpened(duckdb::ClientContext& context) override {
    duckdb::ClientData::Get(context).catalog_search_path->Set(
        duckdb::CatalogSearchEntry(kDatabaseName, duckdb::Identifier(catalog::kDefaultSchema)),
        duckdb::CatalogSetPathType::SET_DIRECTLY);
  }
};

// A plan holds a snapshot, acts on its statistics and has views written into it, so none may outlast its transaction.
// This also makes PREPARE discard its plan, which would keep the files of a dropped table.
void ForbidPlanReuse(duckdb::PlannerExtensionInput& input, duckdb::BoundStatement& /*statement*/) {
  input.binder.SetAlwaysRequireRebind();
}

void FinishBinding(duckdb::PlannerExtensionInput& input, duckdb::BoundStatement& statement) {
  if (statement.plan) FinishBindingChanges(input.binder, *statement.plan);
}

}  // namespace

void AttachCatalog(duckdb::DuckDB& database, std::shared_ptr<table::Tables> tables) {
  duckdb::DatabaseInstance& instance = *database.instance;
  RegisterSystemTables(instance);
  duckdb::PlannerExtension::Register(instance.config, {.post_bind_function = ForbidPlanReuse});
  duckdb::PlannerExtension::Register(instance.config, {.post_bind_function = FinishBinding});

  auto extension = duckdb::make_shared_ptr<duckdb::StorageExtension>();
  extension->attach = MakeCatalog;
  extension->create_transaction_manager = MakeTransactionManager;
  extension->storage_info = duckdb::make_shared_ptr<CatalogToAttach>(std::move(tables));
  duckdb::StorageExtension::Register(instance.config, kDatabaseName, std::move(extension));

  duckdb::AttachInfo info;
  info.name = kDatabaseName;
  duckdb::AttachOptions options(instance.config.options);
  options.db_type = kDatabaseName;
  duckdb::DatabaseManager& databases = duckdb::DatabaseManager::Get(instance);
  const duckdb::Connection connection(instance);
  connection.context->RunFunctionInTransaction([&] { databases.AttachDatabase(*connection.context, info, options); });
  databases.SetDefaultDatabase(kDatabaseName);
  duckdb::ExtensionCallback::Register(instance.config, duckdb::make_shared_ptr<StartInDefaultSchema>());
}

}  // namespace fulmar::sql
