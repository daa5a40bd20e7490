#include "table/bulk_writer.h"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <thread>

#include "base/error.h"
#include "table/rows.h"

namespace fulmar::table {
namespace {

using Step = BulkWriter::Step;
using testing::Counting;

constexpr size_t kPlenty = 1 << 30;

catalog::TableDefinition TableOf(uint64_t tablet_rows) {
  return {.columns = {{.id = 1, .name = "n", .sql_type = "BIGINT"}}, .tablet_rows = tablet_rows};
}

catalog::TabletRecord KeepSummary(format::EncodedTablet tablet, Partition partition) {
  return {.partition = std::move(partition), .summary = std::move(tablet.summary)};
}

// The tablets hold 0, 1, 2 and so on, and all but the last are full.
void ExpectCounting(const std::vector<catalog::TabletRecord>& tablets, int64_t rows, int64_t tablet_rows) {
  ASSERT_EQ(tablets.size(), (rows + tablet_rows - 1) / tablet_rows);
  int64_t first = 0;
  for (const catalog::TabletRecord& tablet : tablets) {
    const int64_t end = std::min(first + tablet_rows, rows);
    EXPECT_EQ(tablet.summary.rows, end - first);
    EXPECT_EQ(tablet.summary.columns[0].minimum, format::Key(first));
    EXPECT_EQ(tablet.summary.columns[0].maximum, format::Key(end - 1));
    first = end;
  }
}

TEST(BulkWriter, NoRowsMakeNoTablets) {
  EXPECT_TRUE(BulkWriter(TableOf(10), 1, kPlenty, KeepSummary).Finish().empty());
}

TEST(BulkWriter, OrdersBatchesThatArriveOutOfOrder) {
  BulkWriter writer(TableOf(10), 3, kPlenty, KeepSummary);
  EXPECT_EQ(writer.Add(7, Counting(19, 6)), 0);
  EXPECT_EQ(writer.Add(2, Counting(4, 8)), 0);
  EXPECT_EQ(writer.Add(0, Counting(0, 4)), 0);
  EXPECT_FALSE(writer.WriteOne());
  EXPECT_EQ(writer.CompleteBatchesBefore(2), 1);
  EXPECT_TRUE(writer.WriteOne());
  EXPECT_EQ(writer.Add(2, Counting(12, 7)), 0);
  ExpectCounting(writer.Finish(), 25, 10);
}

TEST(BulkWriter, LaterBatchesWaitWhenMemoryIsFull) {
  BulkWriter writer(TableOf(10), 2, 200 * sizeof(int64_t), KeepSummary);
  writer.Add(1, Counting(5, 100));
  EXPECT_EQ(writer.NextStep(1), Step::kAdd);
  writer.Add(1, Counting(105, 1));
  EXPECT_EQ(writer.NextStep(1), Step::kWait);
  EXPECT_EQ(writer.NextStep(0), Step::kAdd);
  writer.Add(0, Counting(0, 5));
  writer.CompleteBatchesBefore(1);
  EXPECT_EQ(writer.NextStep(1), Step::kWrite);
  ExpectCounting(writer.Finish(), 106, 10);
}

TEST(BulkWriter, LittleMemoryMakesSmallerTablets) {
  BulkWriter writer(TableOf(1000), 1, 400 * sizeof(int64_t), KeepSummary);
  writer.Add(0, Counting(0, 250));
  ExpectCounting(writer.Finish(), 250, 100);
}

TEST(BulkWriter, FinishReportsATabletThatCouldNotBeStored) {
  int calls = 0;
  BulkWriter writer(TableOf(10), 1, kPlenty, [&](format::EncodedTablet tablet, Partition partition) {
    if (calls++ == 0) throw Error(sqlstate::kDiskFull, "no room");
    return KeepSummary(std::move(tablet), std::move(partition));
  });
  writer.Add(0, Counting(0, 25));
  EXPECT_THROW(writer.WriteOne(), Error);
  EXPECT_THROW(writer.Finish(), Error);
}

// Writes blocks of one sort key column and one partition level, and tells whether they were taken to be in order.
bool IsAccepted(const std::vector<std::pair<format::Column, format::Column>>& blocks) {
  catalog::TableDefinition table = TableOf(10);
  table.sorted_by = {table.columns[0].id};
  BulkWriter writer(table, 1, kPlenty, KeepSummary);
  try {
    for (const auto& [keys, partition] : blocks) writer.Add(0, {.columns = {keys}, .partition = {partition}});
  } catch (const Error& error) {
    EXPECT_EQ(error.State(), sqlstate::kOutOfOrder);
    return false;
  }
  return true;
}

TEST(BulkWriter, RefusesRowsThatAreOutOfOrder) {
  using testing::Integers;
  using testing::Texts;
  EXPECT_TRUE(IsAccepted({{Integers({-1, 2, 2, {}}), Integers({0, 0, 0, 0})}, {Integers({1, 0}), Integers({1, {}})}}));
  EXPECT_TRUE(IsAccepted({{Texts({"", "a", "ab", "\xC3\xA9"}), Integers({0, 0, 0, 0})}}));
  EXPECT_FALSE(IsAccepted({{Integers({2, 1}), Integers({0, 0})}}));
  EXPECT_FALSE(IsAccepted({{Integers({{}, 1}), Integers({0, 0})}}));
  EXPECT_FALSE(IsAccepted({{Integers({1, 2}), Integers({1, 0})}}));
  EXPECT_FALSE(IsAccepted({{Integers({1, 3}), Integers({0, 0})}, {Integers({2}), Integers({0})}}));
  EXPECT_FALSE(IsAccepted({{Integers({1}), Integers({{}})}, {Integers({2}), Integers({5})}}));
}

// Hands out batches of seeded sizes, and knows the first that is not finished, as a query's scan does.
class Scan {
 public:
  struct Batch {
    uint64_t number = 0;
    int64_t first_row = 0;
    int64_t rows = 0;
  };

  Batch Next() {
    const std::scoped_lock lock(mutex_);
    const Batch batch{next_number_++, next_row_, std::uniform_int_distribution<int64_t>(0, 900)(random_)};
    next_row_ += batch.rows;
    open_.insert(batch.number);
    return batch;
  }
  uint64_t Close(const Batch& batch) {
    const std::scoped_lock lock(mutex_);
    open_.erase(batch.number);
    return open_.empty() ? next_number_ : *open_.begin();
  }
  int64_t Rows() const { return next_row_; }

 private:
  std::mutex mutex_;
  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed): tests are seeded
  std::set<uint64_t> open_;
  uint64_t next_number_ = 0;
  int64_t next_row_ = 0;
};

TEST(BulkWriter, ManyThreadsMakeFullTabletsInOrderWithinTheirMemory) {
  constexpr size_t kThreads = 4;
  constexpr int64_t kBlockRows = 50;
  constexpr int64_t kTabletRows = 2000;
  constexpr size_t kMemory = 4 * kTabletRows * sizeof(int64_t);
  BulkWriter writer(TableOf(kTabletRows), kThreads, kMemory, KeepSummary);
  Scan scan;
  const auto feed = [&](const Scan::Batch& batch) {
    for (int64_t row = 0; row < batch.rows;) {
      const Step step = writer.NextStep(batch.number);
      if (step == Step::kWrite) writer.WriteOne();
      if (step == Step::kWait) std::this_thread::yield();
      if (step != Step::kAdd) continue;
      writer.Add(batch.number, Counting(batch.first_row + row, std::min(kBlockRows, batch.rows - row)));
      row += kBlockRows;
    }
    writer.CompleteBatchesBefore(scan.Close(batch));
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (size_t thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&] {
        for (int batch = 0; batch < 100; ++batch) feed(scan.Next());
      });
    }
  }
  const auto tablets = writer.Finish();
  ExpectCounting(tablets, scan.Rows(), kTabletRows);
  const size_t records = tablets.size() * (sizeof(catalog::TabletRecord) + sizeof(format::ColumnSummary));
  const size_t open_tablet = kTabletRows * sizeof(int64_t);
  EXPECT_LE(writer.PeakBytes(), kMemory + 2 * (open_tablet + kThreads * kBlockRows * sizeof(int64_t)) + records);
}

}  // namespace
}  // namespace fulmar::table
