#include "table/compaction_policy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>

#include "table/rewrite.h"

namespace fulmar::table {
namespace {

constexpr size_t kNoLimit = std::numeric_limits<size_t>::max() / 2;
constexpr size_t kMemoryPerRow = MemoryToRewrite(1, sizeof(int64_t));

// One partition of a table that is sorted by an integer. It carries out each plan as Rewrite would.
class Model {
 public:
  explicit Model(CompactionLimits limits) : limits_(limits) {}

  void Add(std::vector<int64_t> keys) {
    std::ranges::sort(keys);
    const size_t count = (keys.size() + limits_.tablet_rows - 1) / limits_.tablet_rows;
    for (size_t piece = 0; piece < count; ++piece) {
      Tablet& tablet = tablets_.emplace_back();
      tablet.live.assign(keys.begin() + keys.size() * piece / count, keys.begin() + keys.size() * (piece + 1) / count);
      tablet.rows = tablet.live.size();
      tablet.shape = {
          .decoded_bytes = tablet.rows * sizeof(int64_t), .first = {tablet.live.front()}, .last = {tablet.live.back()}};
    }
  }

  void AddRange(int64_t first, size_t count) {
    std::vector<int64_t> keys(count);
    std::iota(keys.begin(), keys.end(), first);
    Add(std::move(keys));
  }

  template <typename Predicate>
  void Delete(Predicate is_deleted) {
    for (Tablet& tablet : tablets_) std::erase_if(tablet.live, is_deleted);
  }

  void Settle(Effort effort = Effort::kBackground) {
    for (int round = 0; Round(effort); ++round) ASSERT_LT(round, 1000) << "it never settles";
  }

  size_t Tablets() const { return tablets_.size(); }
  uint64_t Rewritten() const { return rewritten_; }
  uint64_t DeadRows() const {
    uint64_t dead = 0;
    for (const Tablet& tablet : tablets_) dead += tablet.rows - tablet.live.size();
    return dead;
  }

  // The most tablets that a lookup would probe.
  size_t Depth() const {
    size_t depth = 0;
    for (const Tablet& one : tablets_) {
      const auto has_its_first = [&](const Tablet& other) {
        return other.shape.first <= one.shape.first && one.shape.first < other.shape.last;
      };
      depth = std::max<size_t>(depth, std::ranges::count_if(tablets_, has_its_first));
    }
    return depth;
  }

 private:
  struct Tablet {
    std::vector<int64_t> live;
    uint64_t rows = 0;
    TabletShape shape;
  };

  bool Round(Effort effort) {
    std::vector<Candidate> candidates;
    candidates.reserve(tablets_.size());
    for (const Tablet& tablet : tablets_) {
      candidates.push_back({static_cast<uint32_t>(candidates.size()), tablet.rows, tablet.live.size(), &tablet.shape});
    }
    const std::vector<CompactionJob> jobs = PlanCompaction(candidates, limits_, effort);
    for (const CompactionJob& job : jobs) {
      std::vector<int64_t> keys;
      for (const catalog::TabletPosition position : job) {
        EXPECT_NE(std::exchange(tablets_[position].rows, 0), 0) << "two jobs share a tablet";
        keys.insert(keys.end(), tablets_[position].live.begin(), tablets_[position].live.end());
      }
      EXPECT_LE(keys.size() * kMemoryPerRow, limits_.memory_bytes);
      rewritten_ += keys.size();
      Add(std::move(keys));
    }
    std::erase_if(tablets_, [](const Tablet& tablet) { return tablet.rows == 0; });
    return !jobs.empty();
  }

  CompactionLimits limits_;
  std::vector<Tablet> tablets_;
  uint64_t rewritten_ = 0;
};

TEST(CompactionPolicy, ATrickleLeavesFewTabletsAndRewritesEachRowFewTimes) {
  constexpr int64_t kFlushes = 5000;
  Model model({1'000'000, kNoLimit});
  for (int64_t flush = 0; flush < kFlushes; ++flush) {
    model.AddRange(flush * 2, 2);
    model.Settle();
    ASSERT_LE(model.Tablets(), 12);
  }
  EXPECT_LE(model.Rewritten(), kFlushes * 2 * 12);
}

TEST(CompactionPolicy, LeavesTabletsThatAreAsLargeAsTheTableAllows) {
  for (const uint64_t tablet_rows : {1, 2, 3, 100}) {
    Model model({tablet_rows, kNoLimit});
    model.AddRange(0, 600);
    model.Settle();
    model.Settle(Effort::kMergeAll);
    EXPECT_EQ(model.Rewritten(), 0);
  }
}

TEST(CompactionPolicy, LeavesTabletsThatOnlyShareAnEdge) {
  Model model({10, kNoLimit});
  model.Add(std::vector<int64_t>(200, 7));
  model.Settle(Effort::kMergeAll);
  EXPECT_EQ(model.Rewritten(), 0);
}

TEST(CompactionPolicy, RewritesOnlyTheTabletsThatALateWriteOverlaps) {
  Model model({100, kNoLimit});
  model.AddRange(0, 10'000);
  model.AddRange(150, 100);
  model.Settle(Effort::kMergeAll);
  EXPECT_EQ(model.Depth(), 1);
  EXPECT_EQ(model.Rewritten(), 300);
}

TEST(CompactionPolicy, KeepsFewLayersUnderRandomUpserts) {
  constexpr size_t kKeys = 20'000;
  constexpr size_t kFlushRows = 1000;
  constexpr size_t kFlushes = 100;
  for (const size_t memory : {kNoLimit, 6 * kFlushRows * kMemoryPerRow}) {
    std::mt19937_64 random(memory);
    Model model({kFlushRows, memory});
    model.AddRange(0, kKeys);
    for (size_t flush = 0; flush < kFlushes; ++flush) {
      std::vector<uint8_t> is_written(kKeys);
      std::vector<int64_t> keys;
      while (keys.size() < kFlushRows) {
        const auto key = static_cast<int64_t>(random() % kKeys);
        if (std::exchange(is_written[key], 1) == 0) keys.push_back(key);
      }
      model.Delete([&](int64_t key) { return is_written[key] != 0; });
      model.Add(std::move(keys));
      model.Settle();
      ASSERT_LE(model.Depth(), 6) << memory;
      ASSERT_LE(model.DeadRows(), kKeys / 3) << memory;
    }
    EXPECT_LE(model.Rewritten(), kFlushes * kFlushRows * 8) << memory;
  }
}

TEST(CompactionPolicy, AlwaysSettlesAndSortsWhollyGivenRoomForAFewTablets) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    std::mt19937_64 random(seed);
    const size_t tablet_rows = 1 + random() % 40;
    const size_t room = random() % 12;
    Model model({tablet_rows, room * tablet_rows * kMemoryPerRow + 4 * tablet_rows});
    for (size_t writes = random() % 40; writes > 0; --writes) {
      const uint64_t low = random() % 1000;
      const uint64_t width = 1 + random() % 1000;
      std::vector<int64_t> keys(1 + random() % 60);
      std::ranges::generate(keys, [&] { return low + random() % width; });
      model.Add(std::move(keys));
    }
    if (seed % 2 == 0) model.Settle();
    model.Settle(Effort::kMergeAll);
    EXPECT_TRUE(room < 4 || model.Depth() <= 1) << "seed " << seed;
  }
}

TEST(CompactionPolicy, DropsDeadRowsOnceTheyAreWorthIt) {
  Model model({100, kNoLimit});
  model.AddRange(0, 300);
  model.Delete([](int64_t key) { return key < 130 || key == 250; });
  model.Settle();
  EXPECT_EQ(model.Tablets(), 2);
  EXPECT_EQ(model.Rewritten(), 70);
  EXPECT_EQ(model.DeadRows(), 1);
  model.Settle(Effort::kPurgeAll);
  EXPECT_EQ(model.DeadRows(), 0);
}

}  // namespace
}  // namespace fulmar::table
