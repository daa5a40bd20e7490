#include "table/old_rows.h"

#include <random>

#include "table/tables_fixture.h"
#include "table/upsert.h"

namespace fulmar::table::testing {
namespace {

class ForesightTest : public TablesTest, public ::testing::WithParamInterface<int> {
 protected:
  Rows RandomRows(size_t count) {
    Rows rows(count);
    for (Row& row : rows) row = {random_() % 3000, random_() % 1000};
    return rows;
  }

  catalog::Snapshot::Table Latest() const { return tables_->Latest()->FindTable(table_); }

  void ChangeAtRandom() {
    if (random_() % 2 == 0) WriteNow(table_, RandomRows(400));
    if (random_() % 4 == 0) {
      Transaction transaction(*tables_);
      DeleteWhere(transaction, table_, [rest = random_() % 9](Row row) { return std::cmp_equal(row.first % 9, rest); });
      transaction.Commit();
    }
    if (random_() % 6 == 0) tables_->Flush(table_);
    if (random_() % 12 == 0) CompactAll(table_);
  }

  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
  catalog::TableId table_ = 0;
};

TEST_P(ForesightTest, AWriteComesToTheSameWhateverHasHappenedSinceItWasForeseen) {
  catalog::TableDefinition definition = Define("t", GetParam() % 2 == 0 ? Keys::kSum : Keys::kReplace);
  definition.tablet_rows = 700;
  definition.is_resident = true;
  table_ = Create(definition);
  size_t still_holding = 0;
  for (int round = 0; round < 30; ++round) {
    std::vector<format::Column> rows;
    std::vector<ForesightAt> foresights;
    for (size_t first = 0; first < 800; first += 200) {
      const std::vector<format::Column> batch = Columns(RandomRows(200));
      if (random_() % 4 > 0) foresights.push_back({first, std::make_shared<Foresight>(Foresee(*Latest(), batch))});
      format::AppendRows(batch, rows);
      ChangeAtRandom();
    }
    const catalog::Snapshot::Table table = Latest();
    for (const ForesightAt& at : foresights) still_holding += at.foresight->tablets == table->Stored() ? 1 : 0;

    const Upserted plain = Upsert(*table, rows, OnKey::kMerge);
    const Upserted foreseen = Upsert(*table, rows, OnKey::kMerge, foresights);
    const auto as_pair = [](catalog::RowPlace place) { return std::pair(place.tablet, place.row); };
    ASSERT_TRUE(std::ranges::equal(foreseen.replaced, plain.replaced, {}, as_pair, as_pair)) << "round " << round;
    for (const size_t column : {0, 1}) ASSERT_EQ(foreseen.rows[column].values, plain.rows[column].values);
  }
  EXPECT_GT(still_holding, 20U);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ForesightTest, ::testing::Range(0, 4));

}  // namespace
}  // namespace fulmar::table::testing
