#include "cluster/placement.h"

#include <gtest/gtest.h>

#include "catalog/catalog_fixture.h"
#include "cluster/pruning.h"
#include "format/hash.h"

namespace fulmar::cluster {
namespace {

constexpr int64_t kKeys = 20'000;

TEST(PlacementTest, SpreadsKeysEvenlyOverDistinctOwners) {
  const Placement placement(std::vector<std::string>{"a", "b", "c", "d"});
  std::map<Placement::Owners, double> counts;
  for (int64_t key = 0; key < kKeys; ++key) ++counts[placement.Of(format::HashInteger(key))];
  ASSERT_EQ(counts.size(), 12);
  for (const auto& [owners, count] : counts) {
    EXPECT_NE(owners.primary, owners.secondary);
    EXPECT_NEAR(count / kKeys, 1.0 / 12, 0.01);
  }
}

TEST(PlacementTest, OnlyTheKeysOfAServerThatLeavesMoveAndTheyGoToTheirSecondaries) {
  const Placement before(std::vector<std::string>{"a", "b", "c", "leaver"});
  const Placement after(std::vector<std::string>{"a", "b", "c"});
  for (int64_t key = 0; key < kKeys; ++key) {
    const Placement::Owners old = before.Of(format::HashInteger(key));
    ASSERT_EQ(after.Of(format::HashInteger(key)).primary, old.primary == 3 ? old.secondary : old.primary);
  }
}

class DealTest : public catalog::CatalogTest {
 protected:
  static constexpr uint64_t kTablets = 60;
  static constexpr uint64_t kTabletRows = 10;

  DealTest() {
    CommitNow([&](catalog::Transaction& transaction) {
      for (uint64_t tablet = 0; tablet < kTablets; ++tablet) Append(transaction, table_, kTabletRows);
    });
  }

  const std::vector<Member> servers_{{.name = "a"}, {.name = "b"}};
};

TEST_F(DealTest, EvensOutTheServersAndTheirSharesHoldEachTabletOnce) {
  const catalog::Snapshot::Table table = catalog_->Latest()->FindTable(table_);
  const Dealt dealt = Deal(*table, Prune(*table, {}), servers_, /*least_excess=*/0);
  std::vector<catalog::TabletPosition> read;
  for (const auto& [owners, rows] : dealt.workload) {
    EXPECT_EQ(rows, kTablets * kTabletRows / 2);
    const Share share{Placement::NamesOf(servers_), owners.primary, owners.secondary, std::nullopt, dealt.swapped};
    const auto tablets = Restricted(*table, share, {}).Prune({});
    EXPECT_EQ(tablets.size() * kTabletRows, rows);
    read.insert(read.end(), tablets.begin(), tablets.end());
  }
  std::ranges::sort(read);
  EXPECT_EQ(read, table->Prune({}));
}

TEST_F(DealTest, LeavesASmallExcessWhereItIs) {
  const catalog::Snapshot::Table table = catalog_->Latest()->FindTable(table_);
  EXPECT_TRUE(Deal(*table, Prune(*table, {}), servers_, kTablets * kTabletRows / 2).swapped.empty());
}

}  // namespace
}  // namespace fulmar::cluster
