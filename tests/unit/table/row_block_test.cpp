#include "table/row_block.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "table/rows.h"

namespace fulmar::table {
namespace {

using format::Column;
using format::Kind;
using testing::Counting;
using testing::Integers;
using testing::Texts;

std::vector<size_t> Ends(const std::vector<RowSlice>& slices) {
  std::vector<size_t> ends;
  ends.reserve(slices.size());
  for (const RowSlice& slice : slices) ends.push_back(slice.end);
  return ends;
}

// Three rows: [{a}, {bc}], [], [{def}].
Column ListsOfStructs() {
  const Column structs{.kind = Kind::kStruct, .values = {0, 0, 0}, .children = {Texts({"a", "bc", "def"})}};
  return {.kind = Kind::kList, .values = {2, 2, 3}, .children = {structs}};
}

TEST(RowBlock, WithoutPartitionsIsOneSlice) {
  EXPECT_EQ(Ends(SplitAtPartitionChanges(Counting(0, 5))), std::vector<size_t>{5});
  EXPECT_TRUE(SplitAtPartitionChanges(Counting(0, 0)).empty());
}

TEST(RowBlock, SplitsWhereAnyLevelChanges) {
  RowBlock block = Counting(0, 7);
  block.partition = {Integers({0, 0, 0, 1, {}, {}, {}}), Texts({"a", "a", "b", "b", "", "b", "b"})};
  const auto slices = SplitAtPartitionChanges(std::move(block));
  ASSERT_EQ(Ends(slices), (std::vector<size_t>{2, 3, 4, 5, 7}));
  EXPECT_EQ(slices[1].PartitionOfFirstRow(), (Partition{0, "b"}));
  EXPECT_EQ(slices[3].PartitionOfFirstRow(), (Partition{std::nullopt, ""}));
}

TEST(RowBlock, NullIsNotThePartitionOfZero) {
  RowBlock block = Counting(0, 3);
  block.partition = {Integers({0, {}, 0})};
  EXPECT_EQ(Ends(SplitAtPartitionChanges(std::move(block))), (std::vector<size_t>{1, 2, 3}));
}

TEST(RowBlock, RealsThatAreEqualInSqlShareAPartition) {
  RowBlock block = Counting(0, 4);
  block.partition = {Column{.kind = Kind::kReal}};
  for (const double value : {-0.0, 0.0, std::nan("1"), -std::nan("2")}) {
    block.partition[0].values.push_back(std::bit_cast<int64_t>(value));
  }
  EXPECT_EQ(Ends(SplitAtPartitionChanges(std::move(block))), (std::vector<size_t>{2, 4}));
}

TEST(RowBlock, BytesOfASliceAreThoseOfItsCopy) {
  const auto block = std::make_shared<RowBlock>(RowBlock{.columns = {ListsOfStructs(), Integers({1, {}, 3})}});
  for (size_t begin = 0; begin < 3; ++begin) {
    for (size_t end = begin + 1; end <= 3; ++end) {
      const RowSlice slice{block, begin, end};
      const auto copy = Concatenate({slice});
      EXPECT_EQ(slice.Bytes(), copy[0].MemoryBytes() + copy[1].MemoryBytes());
    }
  }
}

TEST(RowBlock, ConcatenatesNestedValuesAndNulls) {
  const auto first = std::make_shared<RowBlock>(RowBlock{.columns = {ListsOfStructs(), Integers({1, 2, 3})}});
  const auto second = std::make_shared<RowBlock>(RowBlock{.columns = {ListsOfStructs(), Integers({{}, 5, 6})}});
  const auto columns = Concatenate({{first, 2, 3}, {second, 0, 2}});
  EXPECT_EQ(columns[0].values, (std::vector<int64_t>{1, 3, 3}));
  EXPECT_EQ(columns[0].children[0].children[0].bytes, "defabc");
  EXPECT_EQ(columns[1].values, (std::vector<int64_t>{3, 0, 5}));
  EXPECT_EQ(columns[1].nulls, (std::vector<uint8_t>{0, 1, 0}));
}

}  // namespace
}  // namespace fulmar::table
