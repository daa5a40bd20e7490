#include "catalog/table_editor.h"

#include "catalog/catalog_fixture.h"

namespace fulmar::catalog {
namespace {

TEST_F(CatalogTest, ADeletionPastTheEndOfItsTabletIsRefused) {
  CommitRows(10);
  const Snapshot::Table table = catalog_->Latest()->FindTable(table_);
  const auto kill = [&](size_t row) {
    RowSet::Builder rows;
    rows.Add(row);
    return TableEditor(*table).Kill(RowsDeleted{.origin = table->Origin(0), .rows = std::move(rows).Build()});
  };
  EXPECT_EQ(kill(9), 1);
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "past the end", [&] { kill(10); }));
}

}  // namespace
}  // namespace fulmar::catalog
