#include "catalog/row_set.h"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <vector>

namespace fulmar::catalog {
namespace {

std::vector<size_t> Listed(const RowSet& rows) {
  std::vector<size_t> listed;
  rows.ForEach([&](size_t row) { listed.push_back(row); });
  EXPECT_EQ(listed.size(), rows.Count());
  EXPECT_EQ(rows.End(), listed.empty() ? 0 : listed.back() + 1);
  return listed;
}

class RowSetTest : public testing::TestWithParam<uint64_t> {};

TEST_P(RowSetTest, GrowsLikeASetAndLeavesItsEarlierVersionsAlone) {
  std::mt19937_64 random(GetParam());
  RowSet rows;
  std::set<size_t> model;
  for (int step = 0; step < 60; ++step) {
    const RowSet before = rows;
    const std::vector<size_t> listed_before(model.begin(), model.end());
    const size_t begin = random() % 100'000;
    const size_t end = begin + random() % (step % 3 == 0 ? 5000 : 20);
    RowSet::Builder range;
    range.AddRange({begin, end});
    std::vector<size_t> added;
    for (size_t row = begin; row < end; ++row) {
      if (model.insert(row).second) added.push_back(row);
    }
    RowSet::Builder builder(rows);
    EXPECT_EQ(builder.Add(std::move(range).Build()), added.size());
    rows = std::move(builder).Build();

    ASSERT_EQ(Listed(RowSet::Decode(rows.Encode())), std::vector<size_t>(model.begin(), model.end()));
    ASSERT_EQ(Listed(rows.Without(before)), added);
    ASSERT_EQ(Listed(before), listed_before);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RowSetTest, testing::Values(1, 2));

}  // namespace
}  // namespace fulmar::catalog
