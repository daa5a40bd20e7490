#pragma once

#include <atomic>
#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <memory>

#include "catalog/table_snapshot.h"

namespace fulmar::sql {

// One definition of a table, as one transaction shows it to DuckDB.
class TableEntry final : public duckdb::TableCatalogEntry {
 public:
  TableEntry(duckdb::SchemaCatalogEntry& parent, std::shared_ptr<const catalog::TableSnapshot> snapshot);

  const catalog::TableDefinition& Definition() const { return definition_; }
  std::shared_ptr<const catalog::TableSnapshot> Snapshot() const { return snapshot_.load(); }
  // Moves on to a snapshot with the same definition, after the transaction has added rows.
  void Advance(std::shared_ptr<const catalog::TableSnapshot> snapshot) { snapshot_ = std::move(snapshot); }

  const duckdb::ColumnList& GetColumns() const override { return columns_; }
  duckdb::unique_ptr<duckdb::CreateInfo> GetInfo() const override;
  duckdb::unique_ptr<duckdb::BaseStatistics> GetStatistics(duckdb::ClientContext& context,
                                                           duckdb::column_t column) override;
  using TableCatalogEntry::GetScanFunction;
  duckdb::TableFunction GetScanFunction(duckdb::ClientContext& context,
                                        duckdb::unique_ptr<duckdb::FunctionData>& bind_data) override;
  duckdb::TableStorageInfo GetStorageInfo(duckdb::ClientContext& context) override;
  duckdb::DataTable& GetStorage() override;
  void BindUpdateConstraints(duckdb::Binder& binder, duckdb::LogicalGet& scan, duckdb::LogicalProjection& rows,
                             duckdb::LogicalUpdate& update, duckdb::ClientContext& context) override;

 private:
  const catalog::TableDefinition& definition_;
  std::atomic<std::shared_ptr<const catalog::TableSnapshot>> snapshot_;
  duckdb::ColumnList columns_;
};

}  // namespace fulmar::sql
