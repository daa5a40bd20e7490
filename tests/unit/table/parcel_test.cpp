#include "table/parcel.h"

#include "table/tables_fixture.h"

namespace fulmar::table::testing {
namespace {

class ParcelTest : public TablesTest {
 protected:
  // Makes tablets in a table of their own, one for each batch.
  std::vector<std::string> Pack(Keys keys, const std::vector<Rows>& batches) {
    const catalog::TableId scratch = Create(Define("scratch", keys));
    for (const Rows& rows : batches) {
      WriteNow(scratch, rows);
      tables_->Flush(scratch);
    }
    std::vector<std::string> parcels;
    PackTablets(*tables_, "public", "scratch", [&](std::string_view parcel) { parcels.emplace_back(parcel); });
    return parcels;
  }

  void Unpack(catalog::TableId table, const std::vector<std::string>& parcels) {
    Transaction transaction(*tables_);
    const catalog::Snapshot::Table target = transaction.Current()->FindTable(table);
    for (const std::string& parcel : parcels) UnpackTablet(transaction, target->Definition(), parcel);
    transaction.Commit();
  }
};

TEST_F(ParcelTest, AllTabletsArriveInOneCommit) {
  const auto parcels = Pack(Keys::kNone, {{{1, 10}, {2, 20}}, {{3, 30}}});
  const catalog::TableId table = Create(Define("target", Keys::kNone));
  const catalog::CommitNumber before = tables_->Latest()->Number();
  Unpack(table, parcels);
  EXPECT_EQ(tables_->Latest()->Number(), before + 1);
  Reopen();
  EXPECT_EQ(tables_->Latest()->FindTable(table)->StoredTabletCount(), 2);
  EXPECT_EQ(Read(table), (Rows{{1, 10}, {2, 20}, {3, 30}}));
}

TEST_F(ParcelTest, DeadRowsStayBehindAndLiveOnesMerge) {
  const auto parcels = Pack(Keys::kSum, {{{1, 10}, {2, 20}}, {{1, 5}}});
  const catalog::TableId table = Create(Define("target", Keys::kSum));
  WriteNow(table, {{1, 100}});
  Unpack(table, parcels);
  EXPECT_EQ(Read(table), (Rows{{1, 115}, {2, 20}}));
}

TEST_F(ParcelTest, AnyChangedByteRegistersNothing) {
  const std::string parcel = Pack(Keys::kNone, {{{1, 10}}}).at(0);
  const catalog::TableId table = Create(Define("target", Keys::kNone));
  for (size_t place = 0; place < parcel.size(); ++place) {
    std::string damaged = parcel;
    damaged[place] ^= 1;
    EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "", [&] { Unpack(table, {damaged}); })) << place;
  }
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "", [&] { Unpack(table, {parcel, parcel.substr(1)}); }));
  EXPECT_EQ(Read(table), Rows{});
}

TEST_F(ParcelTest, TabletOfAnotherShapeIsRefused) {
  const auto parcels = Pack(Keys::kNone, {{{1, 10}}});
  catalog::TableDefinition retyped = Define("retyped", Keys::kNone);
  retyped.columns[1].sql_type = "DATE";
  for (const catalog::TableId table : {Create(retyped), Create(Define("keyed", Keys::kReplace))}) {
    EXPECT_TRUE(FailsWith(sqlstate::kConflict, "", [&] { Unpack(table, parcels); }));
  }
}

}  // namespace
}  // namespace fulmar::table::testing
