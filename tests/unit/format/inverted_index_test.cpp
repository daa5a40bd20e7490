#include "format/inverted_index.h"

#include <gtest/gtest.h>

#include "fails_with.h"
#include "format/stored_indexes.h"
#include "format/tablet_reader.h"
#include "format/tablet_writer.h"
#include "random_columns.h"

namespace fulmar::format {
namespace {

TabletReader Indexed(const Column& column, std::vector<IndexSpec> indexes = {{}}) {
  return {"indexed.tablet",
          SharedBytes::Own(EncodeTablet({.fields = {{.indexes = std::move(indexes)}}}, {column}).bytes)};
}

// Cuts a column into lists of random lengths.
Column InLists(Column elements, RandomColumns& random) {
  Column lists{.kind = Kind::kList};
  for (size_t end = 0; end < elements.Rows();) {
    end = std::min(end + random.Below(6), elements.Rows());
    lists.values.push_back(static_cast<int64_t>(end));
  }
  lists.children.push_back(std::move(elements));
  return lists;
}

bool Has(const Column& column, size_t row, const ValueSet& values) {
  if (column.kind != Kind::kList) return !column.IsNull(row) && values.Overlaps(column.KeyAt(row), column.KeyAt(row));
  for (size_t element = column.Begin(row); element < column.Begin(row + 1); ++element) {
    if (Has(column.children[0], element, values)) return true;
  }
  return false;
}

TEST(InvertedIndex, FindsExactlyTheRowsThatHaveAKeyAtAnyDepth) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    RandomColumns random(seed);
    const size_t count = random.RowCount();
    const Column leaf = std::array{random.Integers(count), random.Reals(count), random.Texts(count)}[seed % 3];
    Column column = leaf;
    const ColumnPath path(random.Below(3), 0);
    for (size_t depth = 0; depth < path.size(); ++depth) column = InLists(std::move(column), random);
    const TabletReader tablet = Indexed(column);
    const InvertedIndex& index = *tablet.Column(0, {}).Descendant(path).Inverted();

    const auto key = [&] { return leaf.KeyAt(random.Below(count)); };
    for (const ValueSet& values : {ValueSet::Equal(key()), ValueSet::AnyOf({key(), key(), key()}),
                                   ValueSet::Above(key(), false), ValueSet::Below(key(), true)}) {
      std::vector<RowMask> right(BlockCount(column.Rows()));
      for (size_t row = 0; row < column.Rows(); ++row) {
        if (Has(column, row, values)) right[row / kBlockRows].Set(row % kBlockRows);
      }
      ASSERT_TRUE(index.Find(values, count, column.Rows()) == right) << seed;
    }
  }
}

TEST(InvertedIndex, DeclinesASetOfTooManyKeys) {
  const TabletReader tablet = Indexed({.values = {1, 2, 3}});
  EXPECT_TRUE(tablet.Column(0, {}).Inverted()->Find(ValueSet::Above(2, true), 2, 3));
  EXPECT_FALSE(tablet.Column(0, {}).Inverted()->Find(ValueSet::Above(1, true), 2, 3));
}

TEST(InvertedIndex, CoversOnlyTheFieldThatItNames) {
  const Column field{.values = {1, 2}};
  const std::vector<IndexSpec> indexes = {{IndexMethod::kInverted, {1}}};
  const TabletReader tablet = Indexed({.kind = Kind::kStruct, .values = {0, 0}, .children = {field, field}}, indexes);
  const ColumnReader& column = tablet.Column(0, {});
  EXPECT_TRUE(IsIndexedAs(column, indexes));
  EXPECT_FALSE(IsIndexedAs(column, {}));
  EXPECT_TRUE(IndexBytes(column, indexes[0]));
  EXPECT_FALSE(IndexBytes(column, {IndexMethod::kInverted, {}}));
  EXPECT_FALSE(IndexBytes(column, {IndexMethod::kBloom, {1}}));
}

// Searches an index of one key, with sound checksums over whatever it is given.
void Search(std::string_view posting, int64_t end) {
  ContainerWriter writer;
  writer.Number(1);
  for (const int64_t value : {int64_t{7}, end}) WriteSequence(Profile({&value, 1}), {}, writer);
  writer.Array<char>(posting);
  writer.Number(0);
  const Container container("forged.tablet", SharedBytes::Own(std::move(writer).Finish()));
  FooterCursor footer(container, container.Footer());
  InvertedIndex(footer, Kind::kInteger).Find(ValueSet::Equal(7), 1, 100);
}

TEST(InvertedIndex, AMalformedPostingIsAnError) {
  using namespace std::string_literals;
  // The header of a bitmap with one array of two rows.
  const std::string header = "\x3A\x30\0\0\1\0\0\0\0\0\1\0\x10\0\0\0"s;
  Search(header + "\1\0\2\0"s, 20);
  for (const auto& [posting, end] : std::vector<std::pair<std::string, int64_t>>{{header + "\2\0\1\0"s, 20},
                                                                                 {header + "\1\0\x64\0"s, 20},
                                                                                 {header + "\1\0\2\0"s, 18},
                                                                                 {header + "\1\0\2\0"s, 21},
                                                                                 {"\x64\0\0\0"s, 4},
                                                                                 {"no bitmap at all", 16},
                                                                                 {"", -1}}) {
    EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "forged.tablet", [&] { Search(posting, end); })) << end;
  }
}

}  // namespace
}  // namespace fulmar::format
