#pragma once

#include <duckdb/catalog/catalog.hpp>
#include <functional>
#include <string>

#include "sql/catalog/partition_keys.h"

namespace fulmar::sql {

// The database `fulmar` as DuckDB sees it. Its entries belong to the DatabaseTransactions.
class DatabaseCatalog final : public duckdb::Catalog {
 public:
  using Planner = duckdb::PhysicalPlanGenerator;
  using Operator = duckdb::PhysicalOperator;

  using Catalog::Catalog;

  PartitionKeyCache& PartitionKeys() { return partition_keys_; }

  using Catalog::Initialize;
  void Initialize(bool /*load_builtin*/) override {}
  std::string GetCatalogType() override;
  duckdb::optional<duckdb::Identifier> GetDefaultSchema() const override;
  bool InMemory() override { return false; }
  std::string GetDBPath() override { return {}; }
  duckdb::DatabaseSize GetDatabaseSize(duckdb::ClientContext& context) override;

  duckdb::optional_ptr<duckdb::SchemaCatalogEntry> LookupSchema(duckdb::CatalogTransaction transaction,
                                                                const duckdb::EntryLookupInfo& lookup,
                                                                duckdb::OnEntryNotFound if_not_found) override;
  void ScanSchemas(duckdb::ClientContext& context, std::function<void(duckdb::SchemaCatalogEntry&)> visit) override;
  duckdb::optional_ptr<duckdb::CatalogEntry> CreateSchema(duckdb::CatalogTransaction transaction,
                                                          duckdb::CreateSchemaInfo& info) override;
  duckdb::ErrorData SupportsCreateSchema(duckdb::CreateSchemaInfo& info) override;
  // DefineTable checks each clause.
  duckdb::ErrorData SupportsCreateTable(duckdb::BoundCreateTableInfo& /*info*/) override { return {}; }

  Operator& PlanCreateTableAs(duckdb::ClientContext& context, Planner& planner, duckdb::LogicalCreateTable& create,
                              Operator& rows) override;
  Operator& PlanInsert(duckdb::ClientContext& context, Planner& planner, duckdb::LogicalInsert& insert,
                       duckdb::optional_ptr<Operator> rows) override;
  Operator& PlanUpdate(duckdb::ClientContext& context, Planner& planner, duckdb::LogicalUpdate& update) override;
  Operator& PlanUpdate(duckdb::ClientContext& context, Planner& planner, duckdb::LogicalUpdate& update,
                       Operator& rows) override;
  using Catalog::PlanDelete;
  Operator& PlanDelete(duckdb::ClientContext& context, Planner& planner, duckdb::LogicalDelete& deletion,
                       Operator& rows) override;
  Operator& PlanMergeInto(duckdb::ClientContext& context, Planner& planner, duckdb::LogicalMergeInto& merge,
                          Operator& rows) override;

  // These throw sqlstate::kUnsupported.
  duckdb::unique_ptr<duckdb::LogicalOperator> BindCreateIndex(
      duckdb::Binder& binder, duckdb::CreateStatement& create, duckdb::TableCatalogEntry& table,
      duckdb::unique_ptr<duckdb::LogicalOperator> rows) override;
  duckdb::unique_ptr<duckdb::LogicalOperator> BindAlterAddIndex(
      duckdb::Binder& binder, duckdb::TableCatalogEntry& table, duckdb::unique_ptr<duckdb::LogicalOperator> rows,
      duckdb::unique_ptr<duckdb::CreateIndexInfo> index, duckdb::unique_ptr<duckdb::AlterTableInfo> alter) override;

 private:
  void DropSchema(duckdb::ClientContext& context, duckdb::DropInfo& info) override;

  PartitionKeyCache partition_keys_;
};

}  // namespace fulmar::sql
