#include <fstream>

#include "catalog/change_codec.h"
#include "catalog/sqlite_metadata_store.h"
#include "catalog/tablet_name.h"
#include "catalog_fixture.h"

namespace fulmar::catalog {
namespace {

namespace fs = std::filesystem;

// Fails each commit, either before it is stored or after.
class FailingMetadata final : public MetadataStore {
 public:
  FailingMetadata(const fs::path& file, SqlState state, bool stores) : real_(file), state_(state), stores_(stores) {}

  State Load() override { return real_.Load(); }
  void Verify() override { real_.Verify(); }
  void Append(const Commit& commit) override {
    if (stores_) real_.Append(commit);
    throw Error(state_, "injected");
  }
  std::vector<Commit> ReadLog(CommitNumber after, size_t limit) override { return real_.ReadLog(after, limit); }
  void VisitTablets(TableId table, CommitNumber through, const std::function<void(TabletRecord)>& visit) override {
    real_.VisitTablets(table, through, visit);
  }
  void VisitDeletions(TableId table, const std::function<void(RowsDeleted)>& visit) override {
    real_.VisitDeletions(table, visit);
  }
  std::optional<Mark> ReadMark(TableId table, const std::string& name) override { return real_.ReadMark(table, name); }
  void VisitMarks(TableId table, const std::function<void(Mark)>& visit) override { real_.VisitMarks(table, visit); }
  TabletRecord ReadTablet(TabletId tablet) override { return real_.ReadTablet(tablet); }

 private:
  SqliteMetadataStore real_;
  SqlState state_;
  bool stores_;
};

class RecoveryTest : public CatalogTest {
 protected:
  void FailACommit(SqlState state, bool stores) {
    catalog_.reset();
    catalog_ = std::make_shared<Catalog>(std::make_unique<FailingMetadata>(CatalogFile(), state, stores),
                                         std::make_shared<store::LocalStore>(folder_.Path()));
    EXPECT_TRUE(FailsWith(state, "injected", [&] { CommitRows(3); }));
    EXPECT_TRUE(TabletRows().empty());
  }

  void Tamper(const std::string& sql) {
    catalog_.reset();
    SqliteDatabase(CatalogFile()).Execute(sql);
  }
};

TEST_F(RecoveryTest, EveryPartOfATabletRecordSurvives) {
  format::ColumnSummary text{.id = 1,
                             .null_count = 1,
                             .has_bounds = true,
                             .minimum = std::string("\0\xff", 2),
                             .maximum = "\xfe",
                             .longest_value_bytes = 99,
                             .stored_bytes = 12,
                             .encoding = "fsst"};
  text.distinct.Add(12345);
  const format::ColumnSummary extremes{.has_bounds = true, .minimum = INT64_MIN, .maximum = INT64_MAX};
  std::vector<TabletRecord> written;
  CommitNow([&](Transaction& transaction) {
    TableDefinition definition = Define("u");
    definition.partition_by = {"x", "y", "z"};
    table_ = transaction.CreateTable(definition);
    // More than one page of the log.
    for (uint64_t rows = 2; rows < 300; ++rows) {
      written.push_back(transaction.StoreTablet(table_, {"", {rows, 7, {extremes, text}}}, {-1, std::nullopt, ""}));
    }
    transaction.AddTablets(table_, written);
  });
  Reopen();
  size_t count = 0;
  catalog_->Begin()->VisitTablets(table_, [&](const TabletRecord& read) {
    const TabletRecord& expected = written.at(count++);
    EXPECT_TRUE(read.file == expected.file && read.partition == expected.partition && read.summary == expected.summary);
  });
  EXPECT_EQ(count, written.size());
}

TEST_F(RecoveryTest, AnAddedColumnKeepsItsBackfill) {
  CommitRows(2);
  CommitNow([&](Transaction& transaction) {
    Alter(transaction, table_, [](TableDefinition& table) {
      table.columns.push_back({.id = table.next_column_id++, .backfill = {.values = {-5}}});
    });
  });
  CommitRows(2);
  Reopen();
  const Snapshot::Table table = catalog_->Latest()->FindTable(table_);
  EXPECT_EQ(table->Definition().next_column_id, 3);
  EXPECT_EQ(table->Statistics(2).minimum, format::Key(-5));
  EXPECT_EQ(table->Statistics(2).maximum, format::Key(7));
  EXPECT_EQ(table->Prune(std::vector{Condition{.index = 2, .values = format::ValueSet::Equal(-5)}}),
            std::vector<TabletPosition>{0});
}

TEST_F(RecoveryTest, TheIdOfADroppedTableIsNotUsedAgain) {
  CommitRows(1);
  CommitNow([&](Transaction& transaction) { transaction.Drop(table_); });
  Reopen();
  EXPECT_GT(CreateTable("t"), table_);
}

TEST_F(RecoveryTest, OrphansAreRemovedAndStrangersLeft) {
  CommitRows(4);
  const std::string orphan = NewTabletName(table_, catalog_->Latest()->Number());
  for (const std::string& name : {orphan, std::string("tablets/notes.txt"), std::string("tablets/my-own.tablet")}) {
    store_.Write(name, "bytes");
  }
  Reopen();
  EXPECT_FALSE(fs::exists(folder_.Path() / orphan));
  EXPECT_EQ(FileCount(), 3);
  EXPECT_EQ(TabletRows(), std::vector<size_t>{4});
}

TEST_F(RecoveryTest, AMissingEmptyOrOlderCatalogIsRefusedAndNoTabletRemoved) {
  catalog_.reset();
  fs::copy_file(CatalogFile(), folder_.Path() / "older");
  Reopen();
  CommitRows(1);
  CommitRows(2);
  catalog_.reset();
  fs::rename(CatalogFile(), folder_.Path() / "right");

  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "missing or empty", [&] { Reopen(); }));
  std::ofstream(CatalogFile()).close();
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "missing or empty", [&] { Reopen(); }));
  fs::rename(folder_.Path() / "older", CatalogFile());
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "at commit 2", [&] { Reopen(); }));

  fs::rename(folder_.Path() / "right", CatalogFile());
  Reopen();
  EXPECT_EQ(TabletRows(), (std::vector<size_t>{1, 2}));
}

TEST_F(RecoveryTest, ACommitOnAFullDiskGivesItsSpaceBack) {
  FailACommit(sqlstate::kDiskFull, /*stores=*/false);
  EXPECT_EQ(FileCount(), 0);
}

TEST_F(RecoveryTest, ACommitThatFailedButWasStoredIsWholeAfterARestart) {
  FailACommit(sqlstate::kIoError, /*stores=*/true);
  Reopen();
  EXPECT_EQ(TabletRows(), std::vector<size_t>{3});
}

TEST_F(RecoveryTest, ACommitThatFailedAndWasNotStoredIsClearedAtRestart) {
  FailACommit(sqlstate::kIoError, /*stores=*/false);
  Reopen();
  EXPECT_EQ(FileCount(), 0);
}

TEST_F(RecoveryTest, ANewerVersionIsRefusedByName) {
  Tamper(fmt::format("PRAGMA user_version = {}", kCatalogVersion + 1));
  EXPECT_TRUE(
      FailsWith(sqlstate::kUnsupported, fmt::format("catalog version {}", kCatalogVersion + 1), [&] { Reopen(); }));
}

TEST_F(RecoveryTest, AnotherProgramsDatabaseIsRefused) {
  Tamper("PRAGMA application_id = 0");
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "not a Fulmar catalog", [&] { Reopen(); }));
}

TEST_F(RecoveryTest, ADamagedRecordIsReportedAndNoTabletRemoved) {
  CommitRows(1);
  Tamper("UPDATE tablets SET body = unhex(replace(hex(body), hex('rows') || '01', hex('rows') || '02'))");
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, CatalogFile().string(), [&] { Reopen(); }));
  EXPECT_EQ(FileCount(), 1);
}

TEST_F(RecoveryTest, ATabletHiddenByADamagedIndexIsNotTakenForAnOrphan) {
  CommitRows(1);
  // Builds the index without the last commit, and then makes SQLite believe that it is whole.
  Tamper(R"sql(
    DROP INDEX tablets_in_order;
    CREATE INDEX tablets_in_order ON tablets (table_id, added_by, position) WHERE added_by < 3;
    PRAGMA writable_schema = ON;
    UPDATE sqlite_schema SET sql = replace(sql, 'WHERE added_by < 3', ''))sql");
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "is damaged", [&] { Reopen(); }));
  EXPECT_EQ(FileCount(), 1);
}

TEST_F(RecoveryTest, AnotherTabletOfTheSameSizeInAFilesPlaceIsRefused) {
  CommitRows(3);
  const std::string name = store_.List("tablets").front();
  const std::vector<format::Column> eights(2, {.values = {8, 8, 8}});
  const std::string other = EncodeTablet(Define("t").Layout(), eights).bytes;
  ASSERT_EQ(other.size(), store_.Read(name).view.size());
  store_.Remove(name);
  store_.Write(name, other);
  Reopen();
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, name, [&] { TabletRows(); }));
}

TEST_F(RecoveryTest, TheLogTakesOnlyTheNextNumber) {
  catalog_.reset();
  SqliteMetadataStore metadata(CatalogFile());
  for (const CommitNumber number : {2, 4}) {
    EXPECT_TRUE(FailsWith(sqlstate::kConflict, "not the next", [&] { metadata.Append({.number = number}); }));
  }
  metadata.Append({.number = 3});
  EXPECT_EQ(metadata.Load().last_commit, 3);
}

}  // namespace
}  // namespace fulmar::catalog
