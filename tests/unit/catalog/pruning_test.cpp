#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <numeric>
#include <random>

#include "catalog/stored_tablets.h"
#include "catalog/table_snapshot.h"
#include "catalog/tablet_run.h"
#include "format/tablet_writer.h"

namespace fulmar::catalog {
namespace {

using format::Key;
using format::Kind;
using format::ValueSet;
using Cell = std::optional<Key>;
using Subject = Condition::Subject;

bool Contains(const ValueSet& values, const Cell& cell) {
  return cell ? values.Overlaps(*cell, *cell) : values.accepts_null;
}

// A table that grows and is altered at random, with all of its rows kept beside its snapshot.
class RandomTable {
 public:
  explicit RandomTable(uint64_t seed) : random_(seed), snapshot_({}) {
    for (const Kind kind : {Kind::kInteger, Kind::kReal, Kind::kBytes}) AddColumn(kind);
    if (Below(4) != 0) definition_.sorted_by = {static_cast<format::ColumnId>(Below(3))};
    definition_.partition_by.resize(Below(3));
    snapshot_ = TableSnapshot(definition_);
  }

  void Change() {
    if (Below(6) != 0) {
      Append(1 + Below(Below(4) == 0 ? 60 : 3));
      return;
    }
    if (definition_.columns.size() > 3 && Below(2) == 0) {
      definition_.columns.erase(definition_.columns.begin() + 3);
    } else {
      AddColumn(static_cast<Kind>(Below(3)));
    }
    snapshot_ = snapshot_.Altered(definition_);
  }

  void CheckPruning() {
    std::vector<Condition> conditions(Below(4));
    for (Condition& condition : conditions) condition = RandomCondition();
    std::vector<TabletPosition> expected;
    for (TabletPosition position = 0; position < tablets_.size(); ++position) {
      const auto passes = [&](const Condition& condition) { return Passes(tablets_[position], condition); };
      if (std::ranges::all_of(conditions, passes)) expected.push_back(position);
    }
    ASSERT_EQ(snapshot_.Prune(conditions), expected);
  }

  void CheckStatistics() const {
    for (const ColumnDefinition& column : definition_.columns) {
      const ColumnStatistics statistics = snapshot_.Statistics(column.id);
      bool has_nulls = false;
      bool has_values = false;
      for (const Tablet& tablet : tablets_) {
        for (const Cell& cell : CellsOf(tablet, column.id)) {
          (cell ? has_values : has_nulls) = true;
          if (!cell) continue;
          ASSERT_TRUE(statistics.has_bounds && statistics.minimum <= *cell && *cell <= statistics.maximum);
          if (const auto* bytes = std::get_if<std::string>(&*cell)) {
            ASSERT_LE(bytes->size(), statistics.longest_value_bytes);
          }
        }
      }
      ASSERT_EQ(statistics.has_nulls, has_nulls);
      ASSERT_EQ(statistics.has_values, has_values);
      ASSERT_EQ(statistics.distinct_estimate > 0, has_values);
    }
  }

 private:
  struct Tablet {
    TabletRecord record;
    std::map<format::ColumnId, std::vector<Cell>> cells;
  };

  size_t Below(size_t limit) { return random_() % limit; }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  Key RandomKey(Kind kind) {
    using Integers = std::numeric_limits<int64_t>;
    using Reals = std::numeric_limits<double>;
    const int64_t small = static_cast<int64_t>(Below(40)) - 20;
    if (kind == Kind::kInteger) return Below(10) != 0 ? small : OneOf({Integers::min(), Integers::max()});
    if (kind == Kind::kReal) {
      return format::RealKey(Below(5) != 0 ? static_cast<double>(small) / 4
                                           : OneOf({Reals::quiet_NaN(), Reals::infinity(), -Reals::infinity(), -0.0}));
    }
    auto text = OneOf<std::string>({"", "https://example.com/", std::string(format::kBoundBytes - 1, 'a'),
                                    std::string(format::kBoundBytes, '\xff')});
    for (size_t letters = Below(4); letters > 0; --letters) text += OneOf({'\0', 'a', 'b', '\xff'});
    return text;
  }

  Cell RandomCell(Kind kind) { return Below(6) == 0 ? Cell() : RandomKey(kind); }

  static Kind PartitionKind(size_t level) { return level == 0 ? Kind::kInteger : Kind::kBytes; }

  static format::Column ToColumn(Kind kind, const std::vector<Cell>& cells) {
    format::Column column{.kind = kind};
    for (const Cell& cell : cells) {
      column.nulls.push_back(cell ? 0 : 1);
      if (kind == Kind::kBytes) {
        column.bytes += std::get<std::string>(cell.value_or(std::string()));
        column.values.push_back(static_cast<int64_t>(column.bytes.size()));
      } else {
        const int64_t key = std::get<int64_t>(cell.value_or(0));
        column.values.push_back(kind == Kind::kReal ? std::bit_cast<int64_t>(format::RealFromKey(key)) : key);
      }
    }
    return column;
  }

  void AddColumn(Kind kind) {
    backfills_.push_back(RandomCell(kind));
    definition_.columns.push_back(
        {.id = definition_.next_column_id++, .backfill = ToColumn(kind, {backfills_.back()})});
  }

  Tablet RandomTablet() {
    Tablet tablet;
    const size_t rows = 1 + Below(3);
    std::vector<format::Column> columns;
    for (const ColumnDefinition& column : definition_.columns) {
      std::vector<Cell>& cells = tablet.cells[column.id];
      for (size_t row = 0; row < rows; ++row) cells.push_back(RandomCell(column.backfill.kind));
      columns.push_back(ToColumn(column.backfill.kind, cells));
    }
    tablet.record.summary = format::EncodeTablet(definition_.Layout(), std::move(columns)).summary;
    for (size_t level = 0; level < definition_.partition_by.size(); ++level) {
      tablet.record.partition.push_back(RandomCell(PartitionKind(level)));
    }
    return tablet;
  }

  void Append(size_t count) {
    for (size_t i = 0; i < count; ++i) tablets_.push_back(RandomTablet());
    std::vector<NewTablet> added;
    for (const Tablet& tablet : std::span(tablets_).last(count)) added.push_back({&tablet.record});
    snapshot_ = snapshot_.Appended(added);
  }

  ValueSet RandomValues(Kind kind) {
    const Key key = RandomKey(kind);
    switch (Below(7)) {
      case 0:
        return {};
      case 1:
        return ValueSet::Below(key, Below(2) == 0);
      case 2:
        return ValueSet::Above(key, Below(2) == 0);
      case 3:
        return RandomValues(kind).Complement(key);
      case 4:
        return RandomValues(kind).Intersect(RandomValues(kind));
      case 5:
        return ValueSet::AnyOf({key, RandomKey(kind), RandomKey(kind)});
      default:
        return ValueSet::Equal(key);
    }
  }

  Condition RandomCondition() {
    Condition condition;
    if (!definition_.partition_by.empty() && Below(3) == 0) {
      const auto level = static_cast<uint32_t>(Below(definition_.partition_by.size()));
      condition = {Subject::kPartitionLevel, level, RandomValues(PartitionKind(level))};
    } else {
      const ColumnDefinition& column = definition_.columns[Below(definition_.columns.size())];
      condition = {Subject::kColumn, column.id, RandomValues(column.backfill.kind)};
    }
    condition.values.accepts_null = Below(4) == 0;
    return condition;
  }

  std::vector<Cell> CellsOf(const Tablet& tablet, format::ColumnId column) const {
    return tablet.cells.contains(column) ? tablet.cells.at(column) : std::vector{backfills_[column]};
  }

  // Tests one tablet's own record, and checks that doing so loses no row.
  bool Passes(const Tablet& tablet, const Condition& condition) const {
    const ValueSet& values = condition.values;
    if (condition.subject == Subject::kPartitionLevel)
      return Contains(values, tablet.record.partition[condition.index]);
    if (!tablet.cells.contains(condition.index)) return Contains(values, backfills_[condition.index]);
    const auto& column = *std::ranges::find(tablet.record.summary.columns, condition.index, &format::ColumnSummary::id);
    const bool passes = (column.null_count > 0 && values.accepts_null) ||
                        (column.has_bounds && values.Overlaps(column.minimum, column.maximum));
    for (const Cell& cell : tablet.cells.at(condition.index)) EXPECT_TRUE(passes || !Contains(values, cell));
    return passes;
  }

  std::mt19937_64 random_;
  TableDefinition definition_;
  // By ColumnId.
  std::vector<Cell> backfills_;
  std::vector<Tablet> tablets_;
  TableSnapshot snapshot_;
};

TEST(Pruning, KeepsWhatTestingEachTabletKeeps) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    RandomTable table(seed);
    for (int step = 0; step < 30; ++step) {
      for (int query = 0; query < 15; ++query) ASSERT_NO_FATAL_FAILURE(table.CheckPruning());
      ASSERT_NO_FATAL_FAILURE(table.CheckStatistics());
      table.Change();
    }
  }
}

TableSnapshot WithTablets(const TableSnapshot& table, const std::vector<TabletRecord>& records) {
  std::vector<NewTablet> tablets;
  tablets.reserve(records.size());
  for (const TabletRecord& record : records) tablets.push_back({&record});
  return table.Appended(tablets);
}

TEST(Pruning, FindsTabletsAcrossFullRuns) {
  constexpr int64_t kTablets = 2 * StoredTablets::kMostTabletsInRun + 5;
  // A multiplier with no factor in common with the count shuffles the keys.
  const auto key_of = [](int64_t position) { return position * 7919 % kTablets; };
  std::vector<TabletRecord> records;
  records.reserve(kTablets);
  for (int64_t position = 0; position < kTablets; ++position) {
    records.push_back({.partition = {key_of(position)}, .summary = {.rows = static_cast<uint64_t>(position + 1)}});
  }
  const TableSnapshot table = WithTablets(TableSnapshot({.partition_by = {"key"}}), records);
  for (const int64_t position : {int64_t{0}, kTablets / 2 - 3, kTablets / 2 - 2, kTablets - 6, kTablets - 1}) {
    const Condition condition{Subject::kPartitionLevel, 0, ValueSet::Equal(key_of(position))};
    EXPECT_EQ(table.Prune({&condition, 1}), std::vector{static_cast<TabletPosition>(position)});
    EXPECT_EQ(table.TabletRows(position), position + 1);
  }
  EXPECT_EQ(table.Prune({}).size(), kTablets);
}

TEST(Pruning, AColumnWithoutBoundsIsPrunedOnlyByItsNulls) {
  const auto lists = [](uint64_t nulls) {
    return TabletRecord{.summary = {.rows = 2, .columns = {{.null_count = nulls}}}};
  };
  const TableSnapshot table = WithTablets(TableSnapshot({.columns = {{}}}), {lists(0), lists(1), lists(2)});
  const auto prune = [&](const ValueSet& values) { return table.Prune(std::vector{Condition{.values = values}}); };
  EXPECT_EQ(prune({.accepts_null = true}), (std::vector<TabletPosition>{1, 2}));
  EXPECT_EQ(prune(ValueSet::Every(0)), (std::vector<TabletPosition>{0, 1}));
  EXPECT_EQ(prune(ValueSet::Every("")), (std::vector<TabletPosition>{0, 1}));
  EXPECT_FALSE(table.Statistics(0).has_bounds);
}

}  // namespace
}  // namespace fulmar::catalog
