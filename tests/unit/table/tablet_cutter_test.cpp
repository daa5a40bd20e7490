#include "table/tablet_cutter.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "table/rows.h"

namespace fulmar::table {
namespace {

using testing::Counting;
using testing::Integers;
using testing::Texts;

constexpr size_t kPlenty = 1 << 20;

void Add(TabletCutter& cutter, RowBlock block) {
  for (RowSlice& slice : SplitAtPartitionChanges(std::move(block))) cutter.Add(std::move(slice));
}

std::vector<size_t> RowsOfAllTablets(TabletCutter& cutter) {
  cutter.Cut();
  std::vector<size_t> rows;
  while (cutter.Ready() > 0) {
    TabletRows tablet = cutter.Take();
    EXPECT_EQ(tablet.number, rows.size());
    rows.push_back(Concatenate(std::move(tablet.slices))[0].Rows());
    EXPECT_EQ(tablet.rows, rows.back());
  }
  return rows;
}

TEST(TabletCutter, FillsTabletsAcrossBlocks) {
  TabletCutter cutter(10, kPlenty);
  for (const int64_t rows : {3, 3, 4, 25, 1}) Add(cutter, Counting(0, rows));
  EXPECT_EQ(cutter.Ready(), 3);
  EXPECT_EQ(RowsOfAllTablets(cutter), (std::vector<size_t>{10, 10, 10, 6}));
}

TEST(TabletCutter, MakesNoEmptyTablet) {
  TabletCutter cutter(10, kPlenty);
  cutter.Cut();
  Add(cutter, Counting(0, 10));
  EXPECT_EQ(RowsOfAllTablets(cutter), std::vector<size_t>{10});
}

TEST(TabletCutter, CutsAtTheLimitOfBytes) {
  TabletCutter cutter(kPlenty, 7 * sizeof(int64_t) + 3);
  for (const int64_t rows : {5, 2, 9}) Add(cutter, Counting(0, rows));
  EXPECT_EQ(RowsOfAllTablets(cutter), (std::vector<size_t>{7, 7, 2}));
}

TEST(TabletCutter, GivesAnOversizedRowATabletOfItsOwn) {
  TabletCutter cutter(kPlenty, 100);
  const std::string huge(500, 'x');
  Add(cutter, {.columns = {Texts({"a", "b", huge, huge, "c", "d"})}});
  EXPECT_EQ(RowsOfAllTablets(cutter), (std::vector<size_t>{2, 1, 1, 2}));
}

TEST(TabletCutter, CutsWhereThePartitionChanges) {
  TabletCutter cutter(3, kPlenty);
  Add(cutter, {.columns = Counting(0, 3).columns, .partition = {Integers({1, 2, 2})}});
  Add(cutter, {.columns = Counting(3, 3).columns, .partition = {Integers({2, 2, {}})}});
  cutter.Cut();
  std::vector<std::pair<Partition, size_t>> tablets;
  while (cutter.Ready() > 0) {
    const TabletRows tablet = cutter.Take();
    tablets.emplace_back(tablet.partition, tablet.rows);
  }
  const std::vector<std::pair<Partition, size_t>> expected{
      {Partition{1}, 1}, {Partition{2}, 3}, {Partition{2}, 1}, {Partition{std::nullopt}, 1}};
  EXPECT_EQ(tablets, expected);
}

TEST(TabletCutter, RefusesTooManyPartitions) {
  const auto each_row_alone = [](int64_t first, int64_t rows) {
    return RowBlock{.columns = Counting(first, rows).columns, .partition = Counting(first, rows).columns};
  };
  TabletCutter cutter(kPlenty, kPlenty);
  Add(cutter, each_row_alone(0, kMaxPartitionsInOneWrite));
  EXPECT_THROW(Add(cutter, each_row_alone(kMaxPartitionsInOneWrite, 1)), Error);
}

}  // namespace
}  // namespace fulmar::table
