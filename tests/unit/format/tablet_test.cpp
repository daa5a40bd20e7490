#include <gtest/gtest.h>

#include <numeric>
#include <tuple>

#include "fails_with.h"
#include "format/column_filter.h"
#include "one_column.h"
#include "random_columns.h"

namespace fulmar::format {
namespace {

// Decodes a leaf column, with empty or zero values in its NULL rows.
Column ReadBack(const ColumnReader& reader) {
  Column column{.kind = reader.GetKind()};
  TextArena arena;
  for (size_t row = 0; row < reader.Rows(); ++row) {
    column.nulls.push_back(reader.IsNull(row) ? 1 : 0);
    if (column.kind != Kind::kBytes) {
      column.values.push_back(reader.IsNull(row) ? 0 : reader.Values().At(row));
      continue;
    }
    if (!reader.IsNull(row))
      column.bytes += reader.Strings().At(reader.HasTextDictionary() ? reader.Values().At(row) : row, arena);
    column.values.push_back(std::ssize(column.bytes));
  }
  return column;
}

std::vector<Column> ReadTablet(const std::string& bytes, ColumnId count) {
  const TabletReader tablet("some/file.tablet", SharedBytes::Own(bytes));
  std::vector<Column> columns;
  columns.reserve(count);
  for (ColumnId id = 0; id < count; ++id) columns.push_back(ReadBack(tablet.Column(id, {})));
  return columns;
}

std::string SampleTablet() {
  RandomColumns random(3);
  Column wide;
  while (wide.Rows() < 3000) wide.values.push_back(random.Bits(60));
  return EncodeTablet({.fields = {{.id = 0}, {.id = 1}, {.id = 2}}}, {wide, random.Reals(3000), random.Texts(3000)})
      .bytes;
}

TEST(DamagedTablet, AnyChangedByteIsAnErrorThatNamesTheFile) {
  const std::string intact = SampleTablet();
  ASSERT_GT(intact.size(), kPageBytes);
  const size_t version = intact.size() - 12;
  for (size_t offset = 0; offset < intact.size(); offset += offset + 300 < intact.size() ? intact.size() / 100 : 1) {
    std::string damaged = intact;
    damaged[offset] = static_cast<char>(damaged[offset] ^ 0x10);
    const SqlState state = offset >= version && offset < version + 4 ? sqlstate::kUnsupported : sqlstate::kCorruptData;
    ASSERT_TRUE(FailsWith(state, "some/file.tablet", [&] { ReadTablet(damaged, 3); })) << offset;
  }
}

TEST(DamagedTablet, AnyOtherLengthIsAnErrorThatNamesTheFile) {
  const std::string intact = SampleTablet();
  for (const std::string& damaged :
       {std::string(), intact.substr(0, 20), intact.substr(0, intact.size() / 2), intact.substr(0, intact.size() - 1),
        intact.substr(8), intact + "x", intact + intact}) {
    EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "some/file.tablet", [&] { ReadTablet(damaged, 3); }))
        << damaged.size();
  }
}

TEST(TabletVersion, ANewerOneIsRefusedByName) {
  std::string bytes = SampleTablet();
  bytes[bytes.size() - 12] = 3;
  EXPECT_TRUE(FailsWith(sqlstate::kUnsupported, "format version 3", [&] { ReadTablet(bytes, 3); }));
}

Column Reorder(const Column& source, const std::vector<size_t>& order) {
  Column column = source.EmptyCopy();
  for (const size_t row : order) column.Append(source, row, row + 1);
  return column;
}

TEST(KeySearch, FindsExactlyTheRowsOfAKeyAndKeepsAllThatMatch) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    RandomColumns random(seed);
    const size_t rows = random.RowCount();
    std::vector<Column> columns = {random.Leaf(static_cast<Kind>(seed % 3), rows),
                                   random.Leaf(static_cast<Kind>(seed / 3 % 3), rows)};
    const auto sort_key = [&](size_t row) {
      return std::tuple(columns[0].IsNull(row), RandomColumns::KeyAt(columns[0], row), columns[1].IsNull(row),
                        RandomColumns::KeyAt(columns[1], row));
    };
    std::vector<size_t> order(rows);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, sort_key);
    columns = {Reorder(columns[0], order), Reorder(columns[1], order)};
    const TabletReader tablet(
        "t", SharedBytes::Own(EncodeTablet({.fields = {{.id = 0}, {.id = 1}}, .sort_key = {0, 1}}, columns).bytes));

    for (int round = 0; round < 6; ++round) {
      const size_t picked = random.Below(rows);
      const bool is_point = round % 2 == 0;
      std::array<ValueSet, 2> wanted;
      for (size_t i = 0; i < 2; ++i)
        wanted[i] = is_point ? ValueSet::Equal(RandomColumns::KeyAt(columns[i], picked)) : random.ValuesOf(columns[i]);
      const RowRange found = tablet.Search([&](ColumnId id) { return &wanted[id]; });
      for (size_t row = 0; row < rows; ++row) {
        const bool matches =
            RandomColumns::Accepts(wanted[0], columns[0], row) && RandomColumns::Accepts(wanted[1], columns[1], row);
        const bool is_inside = row >= found.begin && row < found.end;
        ASSERT_TRUE(is_point ? is_inside == matches : is_inside || !matches) << row;
      }
    }
  }
}

TEST(KeySearch, IsNotUsedOnRowsThatWereNotSorted) {
  const OneColumn stored({.values = {5, 1, 9, 1}});
  const ValueSet one = ValueSet::Equal(int64_t{1});
  EXPECT_EQ(stored.tablet.Search([&](ColumnId) { return &one; }).Size(), 4);
}

TEST(BloomFilter, RulesOutNearlyAllAbsentKeys) {
  Column even;
  for (int64_t value = 0; value < 40'000; value += 2) even.values.push_back(value);
  const OneColumn stored(even);
  int passed = 0;
  for (const int64_t value : even.values) {
    ASSERT_TRUE(stored.Reader().MayContain(ValueSet::Equal(value)));
    passed += stored.Reader().MayContain(ValueSet::Equal(value + 1)) ? 1 : 0;
  }
  EXPECT_LT(passed, 400);
  EXPECT_NEAR(static_cast<double>(stored.Summary().distinct.Estimate()), 20'000, 3'000);
}

TEST(ZoneMaps, TellTextApartAfterALongCommonPrefix) {
  const auto url = [](size_t row) {
    return "https://example.org/a/very/long/shared/path/" + std::to_string(100'000 + row);
  };
  Column urls{.kind = Kind::kBytes};
  while (urls.Rows() < 3 * kBlockRows) urls.values.push_back(std::ssize(urls.bytes.append(url(urls.Rows()))));
  const OneColumn stored(urls);
  const ValueSet wanted = ValueSet::Equal(url(kBlockRows + 5));
  const ColumnFilter filter(stored.Reader(), wanted);
  EXPECT_EQ(std::tuple(filter.MayMatch(0), filter.MayMatch(1), filter.MayMatch(2)), std::tuple(false, true, false));
}

TEST(AddedColumn, ReadsAsItsDefaultInEveryRow) {
  const OneColumn stored({.values = std::vector<int64_t>(3000, 1)});
  const Column list{.kind = Kind::kList,
                    .values = {2},
                    .children = {{.kind = Kind::kBytes, .values = {2, 2}, .nulls = {0, 1}, .bytes = "hi"}}};
  const ColumnReader& added = stored.tablet.Column(7, list);
  EXPECT_EQ(added.Values().At(2999), 6000);
  const Column elements = ReadBack(added.Children()[0]);
  EXPECT_EQ(std::tuple(elements.Rows(), elements.Bytes(5998), elements.IsNull(5999)), std::tuple(6000, "hi", true));
  // The same id may come back with another default after a rollback.
  EXPECT_EQ(stored.tablet.Column(7, {.values = {4}}).Values().At(2999), 4);
}

TEST(ValueSets, CombineAsSetsDo) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    RandomColumns random(seed);
    const Column column = seed % 2 == 0 ? random.Integers(40) : random.Texts(40);
    const ValueSet one = random.ValuesOf(column);
    const ValueSet other = random.ValuesOf(column);
    for (size_t row = 0; row < column.Rows(); ++row) {
      const auto has = [&](const ValueSet& set) { return RandomColumns::Accepts(set, column, row); };
      const Key key = RandomColumns::KeyAt(column, row);
      ASSERT_EQ(has(one.Unite(other)), has(one) || has(other)) << seed;
      ASSERT_EQ(has(one.Intersect(other)), has(one) && has(other)) << seed;
      ASSERT_EQ(has(one.Complement(key)), !has(one)) << seed;
      ASSERT_EQ(one.Overlaps(key, key), has(one)) << seed;
    }
  }
}

}  // namespace
}  // namespace fulmar::format
