#include "table/rewrite.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "format/tablet_reader.h"
#include "random_columns.h"
#include "table/row_order.h"
#include "table/tables.h"
#include "table/transaction.h"
#include "temporary_folder.h"

namespace fulmar::table {
namespace {

using format::Column;
using format::Kind;

Kind AnyLeafKind(RandomColumns& random) {
  return std::array{Kind::kInteger, Kind::kReal, Kind::kBytes}[random.Below(3)];
}

std::vector<uint32_t> OrderByComparing(std::span<const Column* const> keys, size_t rows) {
  std::vector<uint32_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](uint32_t left, uint32_t right) {
    for (const Column* key : keys) {
      if (const auto result = format::Compare(*key, left, *key, right); std::is_neq(result)) return std::is_lt(result);
    }
    return false;
  });
  return order;
}

// All that a row holds, as text.
std::string Describe(const Column& column, size_t row) {
  if (column.IsNull(row)) return "NULL";
  if (column.kind == Kind::kBytes) return "'" + std::string(column.Bytes(row)) + "'";
  if (column.children.empty()) return std::to_string(column.values[row]);
  std::string text = "(";
  if (column.kind == Kind::kStruct) {
    for (const Column& field : column.children) text += Describe(field, row) + ",";
  } else {
    for (size_t i = column.Begin(row); i < column.Begin(row + 1); ++i) text += Describe(column.children[0], i) + ",";
  }
  return text + ")";
}

TEST(OrderRows, AgreesWithAStableComparisonSort) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    RandomColumns random(seed);
    const size_t rows = random.RowCount();
    std::vector<Column> columns(random.Below(4));
    std::vector<const Column*> keys;
    keys.reserve(columns.size());
    for (Column& column : columns) keys.push_back(&(column = random.Leaf(AnyLeafKind(random), rows)));
    ASSERT_EQ(OrderRows(keys, rows, [] {}), OrderByComparing(keys, rows)) << "seed " << seed;
  }
}

// A table of random rows, some stored and some buffered, some dead, and some older than its last column.
class RandomTable {
 public:
  RandomTable(Tables& tables, uint64_t seed) : tables_(tables), random_(seed), key_kind_(AnyLeafKind(random_)) {
    catalog::TableDefinition definition{.schema = "public", .name = "t" + std::to_string(seed)};
    for (const Column& column : Columns(1)) AddColumn(definition, column);
    if (random_.Below(2) == 0) definition.partition_by = {"c0"};
    if (random_.Below(4) != 0) definition.sorted_by = {1};
    definition.tablet_rows = std::array{400, 3000, 100'000}[random_.Below(3)];
    Commit([&](Transaction& transaction) { id_ = transaction.CreateTable(definition); });
    Write();
    tables_.Flush(id_);
    Write();
    Commit([&](Transaction& transaction) {
      catalog::TableDefinition altered = Latest()->Definition();
      AddColumn(altered, random_.Texts(1));
      transaction.AlterTable(std::move(altered));
    });
    has_added_column_ = true;
    Write();
    DeleteSome();
  }

  catalog::Snapshot::Table Latest() const { return tables_.Latest()->FindTable(id_); }

 private:
  static void AddColumn(catalog::TableDefinition& table, Column backfill) {
    const format::ColumnId id = table.next_column_id++;
    table.columns.push_back({.id = id, .name = "c" + std::to_string(id), .backfill = std::move(backfill)});
  }

  std::vector<Column> Columns(size_t rows) {
    Column level;
    Column lists{.kind = Kind::kList};
    for (size_t row = 0; row < rows; ++row) {
      level.values.push_back(static_cast<int64_t>(random_.Below(3)));
      level.nulls.push_back(level.values.back() == 2 ? 1 : 0);
      lists.nulls.push_back(random_.Below(9) == 0 ? 1 : 0);
      lists.values.push_back(static_cast<int64_t>(lists.Begin(row) + (lists.IsNull(row) ? 0 : random_.Below(4))));
    }
    const size_t elements = lists.Begin(rows);
    lists.children = {{.kind = Kind::kStruct,
                       .values = std::vector<int64_t>(elements),
                       .children = {random_.Leaf(Kind::kBytes, elements), random_.Leaf(Kind::kReal, elements)}}};
    std::vector<Column> columns = {level, random_.Leaf(key_kind_, rows), lists};
    if (has_added_column_) columns.push_back(random_.Leaf(Kind::kBytes, rows));
    return columns;
  }

  void Commit(const std::function<void(Transaction&)>& work) {
    Transaction transaction(tables_);
    work(transaction);
    transaction.Commit();
  }

  void Write() {
    Commit([&](Transaction& transaction) { transaction.Write(id_, Columns(random_.RowCount())); });
  }

  void DeleteSome() {
    Commit([&](Transaction& transaction) {
      const auto table = transaction.Current()->FindTable(id_);
      for (const catalog::TabletPosition tablet : table->Prune({})) {
        const size_t percent = std::array{0, 1, 50, 99, 100}[random_.Below(5)];
        catalog::RowSet::Builder rows;
        for (size_t row = 0; row < table->TabletRows(tablet); ++row) {
          if (random_.Below(100) < percent) rows.Add(row);
        }
        transaction.Delete(*table, tablet, std::move(rows).Build());
      }
    });
  }

  Tables& tables_;
  RandomColumns random_;
  Kind key_kind_;
  bool has_added_column_ = false;
  catalog::TableId id_ = 0;
};

void AppendRow(const catalog::TableDefinition& table, const format::TabletReader& tablet, size_t row,
               std::vector<Column>& columns) {
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (i == columns.size()) columns.push_back(table.columns[i].backfill.EmptyCopy());
    tablet.Column(table.columns[i].id, table.columns[i].backfill).AppendRow(row, columns[i]);
  }
}

std::vector<Column> FirstColumn(const std::shared_ptr<const catalog::TableDefinition>& /*table*/,
                                const std::vector<Column>& columns) {
  return {columns.front()};
}

void CheckRewrite(const catalog::TableSnapshot& table) {
  const catalog::TableDefinition& definition = table.Definition();
  std::vector<Column> stored;
  std::map<Partition, std::vector<size_t>> tablet_sizes;
  const auto store = [&](format::EncodedTablet tablet, const Partition& partition) {
    const format::TabletReader reader("new", SharedBytes::Own(std::move(tablet.bytes)));
    for (size_t row = 0; row < reader.Rows(); ++row) {
      AppendRow(definition, reader, row, stored);
      const size_t last = stored[0].Rows() - 1;
      EXPECT_TRUE(partition.empty() ||
                  partition[0] == (stored[0].IsNull(last) ? std::nullopt : std::optional(stored[0].KeyAt(last))));
    }
    tablet_sizes[partition].push_back(reader.Rows());
    return catalog::TabletRecord{.summary = tablet.summary};
  };
  std::vector<catalog::TabletPosition> sources(table.TabletCount());
  std::iota(sources.begin(), sources.end(), 0);
  const Rewritten rewritten = Rewrite(table, sources, {FirstColumn, store});

  std::vector<Column> live;
  std::vector<uint32_t> places;
  for (const catalog::TabletPosition source : sources) {
    ASSERT_EQ(rewritten.places[source].size(), table.TabletRows(source));
    const auto reader = table.Open(source);
    for (size_t row = 0; row < table.TabletRows(source); ++row) {
      ASSERT_EQ(rewritten.places[source][row] == Rewritten::kDropped, table.Dead(source).Contains(row));
      if (table.Dead(source).Contains(row)) continue;
      AppendRow(definition, *reader, row, live);
      places.push_back(rewritten.places[source][row]);
    }
  }
  ASSERT_EQ(stored.size(), live.size());
  if (live.empty()) return;
  ASSERT_EQ(stored[0].Rows(), places.size());

  std::vector<const Column*> keys;
  if (!definition.partition_by.empty()) keys.push_back(live.data());
  if (!definition.sorted_by.empty()) keys.push_back(&live[1]);
  const std::vector<uint32_t> order = OrderByComparing(keys, places.size());
  for (size_t place = 0; place < order.size(); ++place) {
    ASSERT_EQ(places[order[place]], place);
    for (size_t i = 0; i < live.size(); ++i) ASSERT_EQ(Describe(stored[i], place), Describe(live[i], order[place]));
  }
  for (const auto& [partition, sizes] : tablet_sizes) {
    EXPECT_EQ(sizes.size(), (std::reduce(sizes.begin(), sizes.end()) - 1) / definition.tablet_rows + 1);
    EXPECT_LE(std::ranges::max(sizes) - std::ranges::min(sizes), 1);
  }
}

TEST(Rewrite, StoresTheLiveRowsInOrderAndInEvenTablets) {
  const TemporaryFolder folder;
  Tables tables(folder.Path(), size_t{1} << 30);
  tables.StartFlushing(FirstColumn);
  for (uint64_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    CheckRewrite(*RandomTable(tables, seed).Latest());
  }
  tables.StopFlushing();
}

TEST(Rewrite, CutsByBytesWhereTheLargeRowsAre) {
  constexpr size_t kRows = 12;
  const TemporaryFolder folder;
  Tables tables(folder.Path(), size_t{1} << 30);
  Column texts{.kind = Kind::kBytes, .values = {0}};
  Transaction creation(tables);
  const catalog::TableId id = creation.CreateTable({.schema = "public",
                                                    .name = "t",
                                                    .columns = {{.id = 0, .name = "text", .backfill = texts}},
                                                    .forced_encoding = format::Encoding::kPlain,
                                                    .next_column_id = 1});
  const format::TabletLayout layout = creation.Current()->FindTable(id)->Definition().Layout();
  texts.values.clear();
  for (size_t row = 0; row < kRows; ++row) {
    texts.values.push_back(std::ssize(texts.bytes.append(row < 3 ? format::kDefaultTabletBytes * 3 / 8 : 1, 'x')));
  }
  creation.AddTablets(id, {creation.StoreTablet(id, format::EncodeTablet(layout, {std::move(texts)}), {})});

  const auto table = creation.Current()->FindTable(id);
  const auto summarize = [](format::EncodedTablet tablet, const Partition& /*partition*/) {
    return catalog::TabletRecord{.summary = std::move(tablet.summary)};
  };
  size_t rows = 0;
  for (const catalog::TabletRecord& tablet : Rewrite(*table, table->Prune({}), {nullptr, summarize}).tablets) {
    EXPECT_LE(tablet.summary.file_bytes, format::kDefaultTabletBytes);
    rows += tablet.summary.rows;
  }
  EXPECT_EQ(rows, kRows);
}

}  // namespace
}  // namespace fulmar::table
