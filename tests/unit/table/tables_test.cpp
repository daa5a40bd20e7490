#include <atomic>
#include <map>
#include <random>
#include <thread>

#include "store/local_store.h"
#include "table/tables_fixture.h"

namespace fulmar::table::testing {
namespace {

using catalog::TableId;

class ModelTest : public TablesTest, public ::testing::WithParamInterface<int> {
 protected:
  using Model = std::multimap<int64_t, int64_t>;

  size_t Below(size_t limit) { return random_() % limit; }
  int64_t RandomKey() { return static_cast<int64_t>(Below(kKeys)) * key_step_; }

  void ChangeAtRandom(Transaction& transaction, Model& model) {
    if (Below(4) == 0) {
      const auto divisor = static_cast<int64_t>(2 + Below(20));
      const auto is_deleted = [&](const auto& row) { return (row.first + row.second) % divisor == 0; };
      EXPECT_EQ(DeleteWhere(transaction, table_, is_deleted), std::erase_if(model, is_deleted));
      return;
    }
    const OnKey on_key = std::array{OnKey::kMerge, OnKey::kMerge, OnKey::kReplace, OnKey::kKeepOld}[Below(4)];
    Rows rows(1 + Below(std::array{3, 300, 5000}[Below(3)]));
    for (Row& row : rows) {
      row = {RandomKey(), Below(1000)};
      const auto old = keys_ == Keys::kNone ? model.end() : model.find(row.first);
      if (old == model.end()) {
        model.insert(row);
      } else if (on_key != OnKey::kKeepOld) {
        old->second = row.second + (keys_ == Keys::kSum && on_key == OnKey::kMerge ? old->second : 0);
      }
    }
    transaction.Write(table_, Columns(rows), on_key);
  }

  void Move() {
    if (Below(3) == 0) tables_->Flush(table_);
    if (Below(6) == 0) CompactAll(table_);
  }

  void Expect(const catalog::TableSnapshot& table, const Model& model) {
    Rows expected(model.begin(), model.end());
    std::ranges::sort(expected);
    ASSERT_EQ(Read(table), expected);
    if (keys_ == Keys::kNone) return;
    format::Column keys;
    while (keys.Rows() < 200) keys.values.push_back(RandomKey() + static_cast<int64_t>(Below(8) == 0));
    std::vector<std::optional<catalog::RowPlace>> found(keys.Rows());
    catalog::FindRows(table, std::array{&std::as_const(keys)}, found);
    for (size_t i = 0; i < found.size(); ++i) {
      const auto row = model.find(keys.values[i]);
      ASSERT_EQ(found[i].has_value(), row != model.end());
      if (!found[i]) continue;
      format::Column value;
      catalog::ReadRows(table, 1, {&found[i].value(), 1}, value);
      ASSERT_EQ(value.values[0], row->second);
    }
  }

  static constexpr size_t kKeys = 6000;
  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
  const Keys keys_ = static_cast<Keys>(GetParam() % 3);
  const int64_t key_step_ = GetParam() % 2 == 0 ? 1 : 977;
  TableId table_ = 0;
};

TEST_P(ModelTest, TransactionsAgreeWithAModelThroughFlushesCompactionsAndRestarts) {
  // With so little memory, large transactions spill.
  constexpr size_t kMemoryBytes = size_t{2} << 20;
  catalog::TableDefinition definition = Define("t", keys_);
  definition.tablet_rows = 2500;
  definition.is_resident = GetParam() % 4 == 1;
  if (GetParam() % 5 == 2) definition.sorted_by = {1};
  table_ = Create(definition);
  Model committed;
  for (int step = 0; step < 40; ++step) {
    if (step % 8 == 0) {
      Reopen(kMemoryBytes);
      tables_->StartFlushing(nullptr);
    }
    Transaction transaction(*tables_);
    Model model = committed;
    for (size_t changes = 1 + Below(3); changes > 0; --changes) {
      ChangeAtRandom(transaction, model);
      if (Below(3) == 0) Expect(*transaction.Current()->FindTable(table_), model);
    }
    if (Below(6) == 0) transaction.CreateSchema({.name = "s" + std::to_string(step)});
    Move();
    if (Below(8) > 0) {
      transaction.Commit();
      committed = model;
    }
    ASSERT_NO_FATAL_FAILURE(Expect(*tables_->Latest()->FindTable(table_), committed)) << "step " << step;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, ModelTest, ::testing::Range(0, 15));

TEST_F(TablesTest, RowsThatDieDuringACompactionStayDeadAfterARestart) {
  const TableId table = Create(Define("t", Keys::kSum));
  WriteNow(table, {{1, 1}, {2, 1}, {3, 1}});
  tables_->Flush(table);
  int64_t increments = 0;
  CompactAll(table, [&] { WriteNow(table, {{2, 1}}), ++increments; });
  const Rows expected = {{1, 1}, {2, 1 + increments}, {3, 1}};
  ASSERT_GT(increments, 0);
  EXPECT_EQ(Read(table), expected);
  Reopen();
  EXPECT_EQ(Read(table), expected);
}

TEST_F(TablesTest, TheSecondToChangeARowConflictsWhereverItHasMoved) {
  const TableId table = Create(Define("t", Keys::kNone));
  for (int moves = 0; moves < 3; ++moves) {
    WriteNow(table, {{1, moves}, {2, moves}});
    Transaction first(*tables_);
    Transaction second(*tables_);
    for (Transaction* each : {&first, &second}) DeleteWhere(*each, table, [](Row row) { return row.first == 1; });
    second.Write(table, Columns({{9, 9}}));
    first.Commit();
    if (moves > 0) tables_->Flush(table);
    if (moves > 1) CompactAll(table);
    EXPECT_TRUE(FailsWith(sqlstate::kConflict, "table \"t\"", [&] { second.Commit(); }));
  }
  EXPECT_EQ(Read(table), (Rows{{2, 0}, {2, 1}, {2, 2}}));
}

TEST_F(TablesTest, ABlindWriteWinsButOneThatFollowsAReadConflicts) {
  const TableId table = Create(Define("t", Keys::kReplace));
  Transaction blind(*tables_);
  Transaction informed(*tables_);
  informed.NoteRead(table);
  informed.Write(table, Columns({{1, 30}}));
  blind.Write(table, Columns({{1, 20}}));
  WriteNow(table, {{1, 10}});
  blind.Commit();
  EXPECT_TRUE(FailsWith(sqlstate::kConflict, "table \"t\"", [&] { informed.Commit(); }));
  EXPECT_EQ(Read(table), (Rows{{1, 20}}));
}

TEST_F(TablesTest, ASpilledWriteConflictsOnlyOnAKeyThatItShares) {
  Reopen(size_t{1} << 20);
  const TableId table = Create(Define("t", Keys::kSum));
  Rows many(10'000);
  for (int64_t key = 0; key < std::ssize(many); ++key) many[key] = {key, 1};
  for (const int64_t other_key : {5000, -1}) {
    Transaction load(*tables_);
    load.Write(table, Columns(many));
    WriteNow(table, {{other_key, 1}});
    if (other_key >= 0) {
      EXPECT_TRUE(FailsWith(sqlstate::kConflict, "table \"t\"", [&] { load.Commit(); }));
    } else {
      load.Commit();
    }
  }
  many[5000].second = 2;
  many.insert(many.begin(), {-1, 1});
  EXPECT_EQ(Read(table), many);
}

TEST_F(TablesTest, ASumThatOverflowsFailsOnlyItsOwnTransaction) {
  const TableId table = Create(Define("t", Keys::kSum));
  WriteNow(table, {{0, std::numeric_limits<int64_t>::max()}});
  std::atomic<int> failures = 0;
  for (int64_t number = 0; number < 200; ++number) {
    Transaction transaction(*tables_);
    transaction.Write(table, Columns({{1, 1}, {number % 10 == 0 ? 0 : 2, 1}}));
    transaction.CommitLater([&](const std::exception_ptr& failure) { failures += failure ? 1 : 0; });
  }
  Reopen();
  EXPECT_EQ(failures, 20);
  EXPECT_EQ(Read(table), (Rows{{0, std::numeric_limits<int64_t>::max()}, {1, 180}, {2, 180}}));
}

TEST_F(TablesTest, AMarkCommitsWithItsRowsAndOnlyOnce) {
  const TableId table = Create(Define("t", Keys::kNone));
  int schemas = 0;
  const auto write = [&](const std::string& expected, const std::string& value, bool through_catalog) {
    Transaction transaction(*tables_);
    transaction.Write(table, Columns({{1, 1}}));
    transaction.SetMark({.table = table, .name = "offset", .value = value}, expected);
    if (through_catalog) transaction.CreateSchema({.name = "s" + std::to_string(++schemas)});
    transaction.Commit();
  };
  std::string value;
  for (int step = 0; step < 12; ++step) {
    write(value, value + "x", step % 3 == 1);
    if (step % 4 == 3) tables_->Flush(table);
    if (step % 2 == 1) Reopen();
    EXPECT_TRUE(FailsWith(sqlstate::kConflict, "same write", [&] { write(value, "again", step % 5 == 0); }));
    value += "x";
    ASSERT_EQ(tables_->ReadMark(table, "offset"), value);
    ASSERT_EQ(Read(table).size(), value.size());
  }
}

TEST_F(TablesTest, AReplacedFileLastsAsLongAsASnapshotHasIt) {
  const TableId table = Create(Define("t", Keys::kNone));
  const auto files_in = [&](const char* folder) { return store::LocalStore(folder_.Path()).List(folder).size(); };
  for (int64_t key = 0; key < 3; ++key) {
    WriteNow(table, {{key, 0}});
    EXPECT_EQ(files_in("log"), 1);
    tables_->Flush(table);
    EXPECT_EQ(files_in("log"), 0);
  }
  auto reader = tables_->Latest();
  CompactAll(table);
  EXPECT_EQ(Read(*reader->FindTable(table)), Read(table));
  EXPECT_EQ(files_in("tablets"), 4);
  reader.reset();
  EXPECT_EQ(files_in("tablets"), 1);
}

TEST_F(TablesTest, ReadersAlwaysSeeEachKeyOnceWhileWritersOutrunTheFlusher) {
  constexpr int64_t kKeys = 3000;
  constexpr int kWriters = 3;
  constexpr int kRounds = 60;
  Reopen(size_t{1} << 20);
  tables_->StartFlushing(nullptr);
  const TableId table = Create(Define("t", Keys::kSum));
  Rows ones(kKeys);
  for (int64_t key = 0; key < kKeys; ++key) ones[key] = {key * 3, 1};
  WriteNow(table, ones);
  std::atomic<int> writing = kWriters;
  std::vector<std::jthread> threads;
  threads.reserve(kWriters + 1);
  for (int writer = 0; writer < kWriters; ++writer) {
    threads.emplace_back([&] {
      for (int round = 0; round < kRounds; ++round) WriteNow(table, ones);
      --writing;
    });
  }
  threads.emplace_back([&] {
    while (writing > 0) CompactAll(table);
  });
  while (writing > 0) {
    const Rows rows = Read(table);
    EXPECT_EQ(std::ranges::count(rows, rows.front().second, &Row::second), kKeys);
    EXPECT_EQ(rows.size(), kKeys);
    EXPECT_LT(tables_->Counts().buffer_bytes, 2 * tables_->MostBufferBytes());
  }
  threads.clear();
  EXPECT_GT(tables_->Counts().flushes, 0);
  Reopen();
  for (Row& row : ones) row.second = 1 + kWriters * kRounds;
  EXPECT_EQ(Read(table), ones);
}

}  // namespace
}  // namespace fulmar::table::testing
