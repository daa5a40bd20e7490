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

TEST_P(RowSetTest, ScatteredRowsLeaveEveryEarlierVersionAlone) {
  std::mt19937_64 random(GetParam());
  std::vector<std::pair<RowSet, std::set<size_t>>> versions(1);
  for (const int count : {40, 3, 200, 1, 30, 500}) {
    RowSet::Builder builder(versions.back().first);
    std::set<size_t> model = versions.back().second;
    for (int added = 0; added < count; ++added) {
      const size_t row = random() % (versions.size() * 200'000);
      EXPECT_EQ(builder.Add(row) == 1, model.insert(row).second);
    }
    versions.emplace_back(std::move(builder).Build(), std::move(model));
  }
  for (const auto& [rows, model] : versions) EXPECT_EQ(Listed(rows), std::vector<size_t>(model.begin(), model.end()));
}

INSTANTIATE_TEST_SUITE_P(Seeds, RowSetTest, testing::Values(1, 2));

}  // namespace
}  // namespace fulmar::catalog
