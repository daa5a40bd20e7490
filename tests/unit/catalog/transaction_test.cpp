#include <thread>

#include "catalog/tablet_files.h"
#include "catalog_fixture.h"

namespace fulmar::catalog {
namespace {

using Rows = std::vector<size_t>;

TEST_F(CatalogTest, ATransactionSeesItsSnapshotAndItsOwnChanges) {
  const auto writer = catalog_->Begin();
  Append(*writer, table_, 3);
  CommitRows(10);
  const auto reader = catalog_->Begin();
  EXPECT_EQ(writer->Current()->FindTable(table_)->Rows(), 3);
  writer->Commit();
  EXPECT_EQ(reader->Current()->FindTable(table_)->Rows(), 10);
  EXPECT_EQ(TabletRows(), (Rows{10, 3}));
}

TEST_F(CatalogTest, ARollbackLeavesNothing) {
  auto transaction = catalog_->Begin();
  Append(*transaction, transaction->CreateTable(Define("u")), 3);
  EXPECT_EQ(FileCount(), 1);
  transaction.reset();
  EXPECT_EQ(FileCount(), 0);
  EXPECT_FALSE(catalog_->Latest()->FindTable("public", "u"));
}

TEST_F(CatalogTest, NamesIgnoreCaseAndAreSharedByTablesAndViews) {
  const auto transaction = catalog_->Begin();
  EXPECT_EQ(transaction->Current()->FindTable("PUBLIC", "T")->Definition().id, table_);
  EXPECT_TRUE(FailsWith(sqlstate::kDuplicateTable, "\"T\"", [&] { transaction->CreateView({0, "public", "T"}); }));
  EXPECT_TRUE(FailsWith(sqlstate::kDuplicateSchema, "Public", [&] { transaction->CreateSchema({0, "Public"}); }));
  EXPECT_TRUE(FailsWith(sqlstate::kUndefinedSchema, "none", [&] { transaction->CreateTable(Define("u", "none")); }));
  transaction->Commit();
  EXPECT_EQ(catalog_->Latest()->Number(), 2);
}

TEST_F(CatalogTest, KeysAndIndexesNameOnlyColumnsThatAreThere) {
  const std::vector<std::function<void(TableDefinition&)>> faults = {
      [](TableDefinition& table) { table.sorted_by = {0, 2}; },
      [](TableDefinition& table) { table.primary_key = {2}; },
      [](TableDefinition& table) { table.indexes.emplace_back().column = 2; },
  };
  const auto transaction = catalog_->Begin();
  for (const auto& fault : faults) {
    TableDefinition made = Define("u");
    fault(made);
    EXPECT_TRUE(FailsWith(sqlstate::kInternal, "lacks", [&] { transaction->CreateTable(made); }));
    EXPECT_TRUE(FailsWith(sqlstate::kInternal, "lacks", [&] { Alter(*transaction, table_, fault); }));
  }
  EXPECT_FALSE(transaction->Current()->FindTable("public", "u"));
}

TEST_F(CatalogTest, ConcurrentAppendsAllCommit) {
  {
    std::vector<std::jthread> writers(4);
    for (std::jthread& writer : writers) {
      writer = std::jthread([&] {
        for (int commit = 0; commit < 10; ++commit) CommitRows(2);
      });
    }
  }
  Reopen();
  EXPECT_EQ(TabletRows(), Rows(40, 2));
}

TEST_F(CatalogTest, ConflictsDependOnWhatBothTransactionsDid) {
  using Work = std::function<void(Transaction&, TableId)>;
  const auto altering = [](const std::function<void(TableDefinition&)>& change) -> Work {
    return [=](Transaction& transaction, TableId table) { Alter(transaction, table, change); };
  };
  const Work append = [](Transaction& transaction, TableId table) { Append(transaction, table, 1); };
  const Work drop = [](Transaction& transaction, TableId table) { transaction.Drop(table); };
  const Work replace = [](Transaction& transaction, TableId table) {
    transaction.Drop(table);
    transaction.CreateTable(Define(fmt::format("copy{}", table)));
  };
  const Work create = [](Transaction& transaction, TableId table) {
    transaction.CreateTable(Define(std::to_string(table)));
  };
  const Work rename = altering([](TableDefinition& table) { table.name += "_renamed"; });
  const Work add_column = altering([](TableDefinition& table) { table.columns.push_back({.id = 2}); });
  const Work add_required = altering([](TableDefinition& table) {
    table.columns.push_back({.id = 2, .not_null = true, .backfill = table.columns[0].backfill});
  });
  const Work drop_column = altering([](TableDefinition& table) { table.columns.pop_back(); });
  const Work require = altering([](TableDefinition& table) { table.columns[0].not_null = true; });

  const std::vector<std::tuple<Work, Work, bool>> races = {
      {append, append, false},     {rename, append, false},    {append, rename, false}, {append, drop, false},
      {append, add_column, false}, {append, require, false},   {drop, append, true},    {add_column, append, true},
      {drop_column, append, true}, {require, append, true},    {append, replace, true}, {append, add_required, true},
      {drop, drop, true},          {rename, add_column, true}, {rename, drop, true},    {create, create, true}};
  for (size_t race = 0; race < races.size(); ++race) {
    SCOPED_TRACE(race);
    const auto& [first, second, conflicts] = races[race];
    const TableId table = CreateTable(fmt::format("race{}", race));
    const auto late = catalog_->Begin();
    second(*late, table);
    CommitNow([&](Transaction& early) { first(early, table); });
    const CommitNumber before = catalog_->Latest()->Number();
    EXPECT_EQ(static_cast<bool>(FailsWith(sqlstate::kConflict, "another", [&] { late->Commit(); })), conflicts);
    EXPECT_EQ(catalog_->Latest()->Number(), conflicts ? before : before + 1);
  }
  size_t tablets = 0;
  const auto latest = catalog_->Latest();
  for (const auto& table : latest->Tables()) tablets += table->TabletCount();
  EXPECT_EQ(FileCount(), tablets);
}

TEST_F(CatalogTest, ASchemaIsNeverDroppedFromUnderATable) {
  ObjectId schema = 0;
  CommitNow([&](Transaction& transaction) { schema = transaction.CreateSchema({0, "s"}); });
  const auto dropper = catalog_->Begin();
  dropper->Drop(schema);
  CommitNow([&](Transaction& transaction) { transaction.CreateTable(Define("u", "s")); });
  EXPECT_TRUE(FailsWith(sqlstate::kConflict, "not empty", [&] { dropper->Commit(); }));
}

TEST_F(CatalogTest, ADroppedTableKeepsItsFilesWhileASnapshotHasIt) {
  CommitRows(5);
  Snapshot::Table old = catalog_->Latest()->FindTable(table_);
  CommitRows(6);
  CommitNow([&](Transaction& transaction) {
    Append(transaction, table_, 7);
    transaction.Drop(table_);
  });
  EXPECT_EQ(FileCount(), 1);
  EXPECT_EQ(old->Open(0)->Rows(), 5);
  old.reset();
  EXPECT_EQ(FileCount(), 0);
}

TEST_F(CatalogTest, TheLogCanBeTailedToRebuildTheDatabase) {
  for (size_t rows = 1; rows <= 4; ++rows) CommitRows(rows);
  CommitNow([&](Transaction& transaction) {
    Alter(transaction, table_, [](TableDefinition& table) { table.name = "renamed"; });
    transaction.Drop(transaction.CreateView({0, "public", "t"}));
  });
  Snapshot replica;
  for (auto page = catalog_->ReadLog(0, 3); !page.empty(); page = catalog_->ReadLog(replica.Number(), 3)) {
    for (const Commit& commit : page) {
      ASSERT_EQ(commit.number, replica.Number() + 1);
      replica = replica.With(commit.changes, commit.number, [](const std::string&) { return nullptr; });
    }
  }
  EXPECT_EQ(replica.Number(), catalog_->Latest()->Number());
  EXPECT_EQ(replica.FindTable("public", "renamed")->Rows(), 10);
  EXPECT_TRUE(replica.Views("public").empty());
}

TEST_F(CatalogTest, OnlyTheMostRecentlyUsedTabletsStayOpen) {
  for (int tablet = 0; tablet < 3; ++tablet) CommitRows(1);
  const auto files = std::make_shared<TabletFiles>(std::make_shared<store::LocalStore>(folder_.Path()), 2);
  const std::vector<std::string> names = store_.List("tablets");
  const uint32_t fingerprint = Fingerprint(store_.Read(names[0]).view);
  const TabletFile first(files, names[0], fingerprint, true);
  const TabletFile second(files, names[1], fingerprint, true);
  const std::weak_ptr first_reader = first.Open();
  const std::weak_ptr second_reader = second.Open();
  EXPECT_EQ(first.Open(), first_reader.lock());
  const std::weak_ptr third_reader = TabletFile(files, names[2], fingerprint, true).Open();
  EXPECT_FALSE(first_reader.expired());
  EXPECT_TRUE(second_reader.expired());
  EXPECT_TRUE(third_reader.expired());
}

}  // namespace
}  // namespace fulmar::catalog
