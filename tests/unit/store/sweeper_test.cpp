#include "base/sweeper.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

namespace fulmar {
namespace {

TEST(Sweeper, TestsEachEntryAFewTimesAndKeepsFewDeadOnes) {
  constexpr int kInsertions = 10'000;
  constexpr int kLive = 1000;
  Sweeper sweeper;
  std::set<int> entries;
  int tests = 0;
  for (int newest = 0; newest < kInsertions; ++newest) {
    entries.insert(newest);
    sweeper.Sweep(entries, [&](int entry) {
      ++tests;
      return entry <= newest - kLive;
    });
    ASSERT_LE(entries.size(), 2 * kLive);
    ASSERT_TRUE(entries.contains(std::max(newest - kLive + 1, 0)));
  }
  EXPECT_LE(tests, 3 * kInsertions);
}

}  // namespace
}  // namespace fulmar
