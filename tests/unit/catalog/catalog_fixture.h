#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "fails_with.h"
#include "format/tablet_reader.h"
#include "store/local_store.h"
#include "temporary_folder.h"

namespace fulmar::catalog {

// A data folder whose table `t` has the integer columns `a` and `b`, and no rows.
class CatalogTest : public testing::Test {
 protected:
  CatalogTest() { table_ = CreateTable("t"); }

  static TableDefinition Define(const std::string& name, const std::string& schema = "public") {
    const format::Column null{.values = {0}, .nulls = {1}};
    return {.schema = schema,
            .name = name,
            .columns = {{.id = 0, .name = "a", .backfill = null}, {.id = 1, .name = "b", .backfill = null}},
            .next_column_id = 2};
  }

  // Adds one tablet, in which no value is NULL.
  static void Append(Transaction& transaction, TableId table, size_t rows) {
    const Snapshot::Table snapshot = transaction.Current()->FindTable(table);
    const TableDefinition& definition = snapshot->Definition();
    const std::vector<format::Column> columns(definition.columns.size(), {.values = std::vector<int64_t>(rows, 7)});
    transaction.AddTablets(table, {transaction.StoreTablet(table, EncodeTablet(definition.Layout(), columns), {})});
  }

  static void Alter(Transaction& transaction, TableId table, const std::function<void(TableDefinition&)>& change) {
    TableDefinition definition = transaction.Current()->FindTable(table)->Definition();
    change(definition);
    transaction.AlterTable(std::move(definition));
  }

  void CommitNow(const std::function<void(Transaction&)>& work) {
    const auto transaction = catalog_->Begin();
    work(*transaction);
    transaction->Commit();
  }

  TableId CreateTable(const std::string& name) {
    TableId id = 0;
    CommitNow([&](Transaction& transaction) { id = transaction.CreateTable(Define(name)); });
    return id;
  }

  void CommitRows(size_t rows) {
    CommitNow([&](Transaction& transaction) { Append(transaction, table_, rows); });
  }

  void Reopen() {
    catalog_.reset();
    catalog_ = Catalog::Open(folder_.Path());
  }

  // The rows in each tablet of `t`, by its files.
  std::vector<size_t> TabletRows() const {
    const Snapshot::Table table = catalog_->Latest()->FindTable(table_);
    std::vector<size_t> rows;
    for (const TabletPosition tablet : table->Prune({})) rows.push_back(table->Open(tablet)->Rows());
    return rows;
  }

  size_t FileCount() const { return store_.List("tablets").size(); }
  std::filesystem::path CatalogFile() const { return folder_.Path() / "catalog.db"; }

  TemporaryFolder folder_;
  store::LocalStore store_{folder_.Path()};
  std::shared_ptr<Catalog> catalog_ = Catalog::Open(folder_.Path());
  TableId table_ = 0;
};

}  // namespace fulmar::catalog
