#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <vector>

#include "catalog/row_finder.h"
#include "fails_with.h"
#include "format/decode_rows.h"
#include "format/tablet_reader.h"
#include "table/rows.h"
#include "table/tables.h"
#include "table/transaction.h"
#include "temporary_folder.h"

namespace fulmar::table::testing {

// Live tables of two integer columns, `k` and `v`.
class TablesTest : public ::testing::Test {
 protected:
  using Row = std::pair<int64_t, int64_t>;
  using Rows = std::vector<Row>;
  enum class Keys : uint8_t { kNone, kReplace, kSum };

  TablesTest() { Reopen(); }

  void Reopen(size_t memory_bytes = size_t{64} << 20) {
    tables_.reset();
    tables_ = std::make_unique<Tables>(folder_.Path(), memory_bytes);
  }

  static catalog::TableDefinition Define(const std::string& name, Keys keys) {
    const format::Column null = Integers({std::nullopt});
    catalog::TableDefinition table{.schema = "public",
                                   .name = name,
                                   .columns = {{.id = 0, .name = "k", .not_null = true, .backfill = null},
                                               {.id = 1, .name = "v", .backfill = null}},
                                   .next_column_id = 2};
    if (keys == Keys::kNone) return table;
    table.sorted_by = table.primary_key = {0};
    table.columns[0].has_bloom_filter = true;
    using Limits = std::numeric_limits<int64_t>;
    if (keys == Keys::kSum)
      table.columns[1].merge = {catalog::MergeRule::Function::kSum, 0, Limits::min(), Limits::max()};
    return table;
  }

  catalog::TableId Create(catalog::TableDefinition table) {
    Transaction transaction(*tables_);
    const catalog::TableId id = transaction.CreateTable(std::move(table));
    transaction.Commit();
    return id;
  }

  static std::vector<format::Column> Columns(const Rows& rows) {
    std::vector<format::Column> columns(2);
    for (const auto& [key, value] : rows) {
      columns[0].values.push_back(key);
      columns[1].values.push_back(value);
    }
    return columns;
  }

  void WriteNow(catalog::TableId table, const Rows& rows) {
    Transaction transaction(*tables_);
    transaction.Write(table, Columns(rows));
    transaction.Commit();
  }

  // Calls visit(place, row) for each live row, read as a scan would.
  template <typename Visit>
  static void ForEachRow(const catalog::TableSnapshot& table, Visit visit) {
    for (const catalog::TabletPosition tablet : table.Prune({})) {
      const std::vector<uint32_t> live = LiveRowNumbers(table, tablet);
      std::vector<format::Column> columns(2);
      for (const format::ColumnId id : {0, 1})
        format::DecodeRows(table.Open(tablet)->Column(id, {}), live, columns[id]);
      for (size_t i = 0; i < live.size(); ++i) {
        visit(catalog::RowPlace{tablet, live[i]}, Row{columns[0].values[i], columns[1].values[i]});
      }
    }
  }

  static Rows Read(const catalog::TableSnapshot& table) {
    Rows rows;
    ForEachRow(table, [&](catalog::RowPlace /*place*/, Row row) { rows.push_back(row); });
    EXPECT_EQ(rows.size(), table.Rows());
    std::ranges::sort(rows);
    return rows;
  }
  Rows Read(catalog::TableId table) const { return Read(*tables_->Latest()->FindTable(table)); }

  template <typename Predicate>
  static uint64_t DeleteWhere(Transaction& transaction, catalog::TableId id, Predicate is_deleted) {
    const catalog::Snapshot::Table table = transaction.Current()->FindTable(id);
    std::vector<catalog::RowSet::Builder> rows(table->TabletCount());
    ForEachRow(*table, [&](catalog::RowPlace place, Row row) {
      if (is_deleted(row)) rows[place.tablet].Add(place.row);
    });
    uint64_t deleted = 0;
    for (catalog::TabletPosition tablet = 0; tablet < rows.size(); ++tablet) {
      const catalog::RowSet set = std::move(rows[tablet]).Build();
      if (set.Count() > 0) deleted += transaction.Delete(*table, tablet, set);
    }
    return deleted;
  }

  void CompactAll(catalog::TableId id, const Pace& pace = [] {}) {
    const catalog::Snapshot::Table table = tables_->Latest()->FindTable(id);
    std::vector<catalog::TabletPosition> all(table->StoredTabletCount());
    std::iota(all.begin(), all.end(), 0);
    tables_->Compact(*table, all, pace);
  }

  TemporaryFolder folder_;
  std::unique_ptr<Tables> tables_;
};

}  // namespace fulmar::table::testing
