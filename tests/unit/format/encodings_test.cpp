// One suite that every encoding passes, for each kind of value, on each SIMD target.

#include <gtest/gtest.h>

#include "format/column_filter.h"
#include "one_column.h"
#include "random_columns.h"
#include "simd_targets.h"

namespace fulmar::format {
namespace {

constexpr uint64_t kSeeds = 25;

void CheckRowAccess(const Column& column, const ColumnReader& reader) {
  TextArena arena;
  for (size_t row = 0; row < column.Rows(); ++row) {
    ASSERT_EQ(reader.IsNull(row), column.IsNull(row)) << row;
    if (column.IsNull(row)) continue;
    if (column.kind == Kind::kBytes) {
      ASSERT_EQ(reader.Strings().At(reader.HasTextDictionary() ? reader.Values().At(row) : row, arena),
                column.Bytes(row));
    } else {
      ASSERT_EQ(reader.Values().At(row), column.values[row]) << row;
    }
  }
}

void CheckGather(const Column& column, const ColumnReader& reader, size_t block, const RowMask& mask) {
  BlockArray<uint16_t> storage;
  const Selection rows = Select(mask, storage);
  ASSERT_EQ(rows.count, mask.Count());
  BlockArray<int64_t> values;
  BlockArray<std::string_view> texts;
  TextArena arena;
  column.kind == Kind::kBytes ? reader.GatherText(block, rows, arena, texts.data())
                              : reader.Values().Gather(block, rows, values.data());
  for (size_t i = 0; i < rows.count; ++i) {
    ASSERT_TRUE(mask.Test(rows[i]) && (i == 0 || rows[i - 1] < rows[i]));
    const size_t row = block * kBlockRows + rows[i];
    if (column.IsNull(row)) continue;
    ASSERT_TRUE(column.kind == Kind::kBytes ? texts[i] == column.Bytes(row) : values[i] == column.values[row]) << row;
  }
}

void CheckIntegerKernels(const Column& column, const ColumnReader& reader, size_t block, const RowMask& selected) {
  RowMask mask = selected;
  reader.KeepValid(block, mask);
  const Sequence& values = reader.Values();
  BlockArray<uint32_t> narrow;
  values.DecodeNarrow(block, 77, narrow.data());
  Int128 sum = 0;
  Interval zone;
  for (size_t i = 0; i < values.BlockSize(block); ++i) {
    const size_t row = block * kBlockRows + i;
    if (column.IsNull(row)) continue;
    const int64_t value = column.values[row];
    sum += mask.Test(i) ? value : 0;
    zone.Include({value, value});
    ASSERT_EQ(narrow[i], static_cast<uint32_t>(Distance(77, value)));
    ASSERT_EQ(values.Codes().At(row), values.CodeOfValue(value));
  }
  ASSERT_TRUE(values.Sum(block, mask) == sum);
  ASSERT_EQ(reader.Zone(block), zone);
}

void CheckFilter(const Column& column, const ColumnReader& reader, RandomColumns& random) {
  const ValueSet set = random.ValuesOf(column);
  ColumnFilter filter(reader, set);
  for (size_t block = 0; block < BlockCount(column.Rows()); ++block) {
    const size_t rows = RowsInBlock(column.Rows(), block);
    RowMask mask = random.Mask(rows);
    RowMask expected = mask;
    for (size_t i = 0; i < rows; ++i) expected.ClearIf(i, !RandomColumns::Accepts(set, column, block * kBlockRows + i));
    filter.Keep(block, mask);
    ASSERT_TRUE(mask == expected) << "block " << block;
    ASSERT_TRUE(!expected.Any() || (filter.MayMatch(block) && reader.MayContain(set)));
  }
}

void CheckSummary(const Column& column, const ColumnSummary& summary) {
  uint64_t nulls = 0;
  for (size_t row = 0; row < column.Rows(); ++row) {
    if (column.IsNull(row)) {
      ++nulls;
      continue;
    }
    const Key key = RandomColumns::KeyAt(column, row);
    ASSERT_TRUE(summary.has_bounds && summary.minimum <= key && key <= summary.maximum) << row;
  }
  ASSERT_EQ(summary.null_count, nulls);
}

void CheckColumn(Kind kind, std::optional<Encoding> forced, uint64_t seed) {
  RandomColumns random(seed);
  const Column column = random.Leaf(kind, random.RowCount());
  const OneColumn stored(column, forced);
  SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << stored.Summary().encoding);
  CheckSummary(column, stored.Summary());
  CheckRowAccess(column, stored.Reader());
  for (int round = 0; round < 5; ++round) {
    CheckFilter(column, stored.Reader(), random);
    for (size_t block = 0; block < BlockCount(column.Rows()); ++block) {
      const RowMask mask = random.Mask(RowsInBlock(column.Rows(), block));
      CheckGather(column, stored.Reader(), block, mask);
      if (kind == Kind::kInteger) CheckIntegerKernels(column, stored.Reader(), block, mask);
    }
  }
}

class EncodingSuite : public testing::TestWithParam<const char*> {};

TEST_P(EncodingSuite, ReadsFiltersAndSumsLikeThePlainValues) {
  const uint64_t first_seed = kSeeds * static_cast<uint64_t>(ParseEncoding(GetParam()).value_or(Encoding{9}));
  ForEachSimdTarget([&] {
    for (const Kind kind : {Kind::kInteger, Kind::kReal, Kind::kBytes}) {
      for (uint64_t seed = 0; seed < kSeeds && !HasFailure(); ++seed)
        CheckColumn(kind, ParseEncoding(GetParam()), first_seed + seed);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Each, EncodingSuite,
                         testing::Values("auto", "constant", "packed", "delta", "run_length", "dictionary", "scaled",
                                         "alp", "plain", "fsst"),
                         [](const auto& parameter) { return std::string(parameter.param); });

TEST(PackedEncoding, HoldsEveryWidth) {
  ForEachSimdTarget([] {
    for (size_t width = 0; width <= 64 && !testing::Test::HasFailure(); ++width) {
      SCOPED_TRACE(width);
      RandomColumns random(width);
      Column column;
      while (column.Rows() < kBlockRows + 100) column.values.push_back(random.Bits(width));
      const OneColumn stored(column, Encoding::kPacked);
      CheckRowAccess(column, stored.Reader());
      CheckFilter(column, stored.Reader(), random);
      for (const RowMask& mask : {RowMask::First(kBlockRows), RowMask::First(kBlockRows - 5)}) {
        CheckGather(column, stored.Reader(), 0, mask);
        CheckIntegerKernels(column, stored.Reader(), 0, mask);
      }
    }
  });
}

TEST(PackedEncoding, SumsWholeBlocksOfTheGreatestDistances) {
  for (const int width : {7, 9, 32, 33, 52, 53, 54, 63}) {
    SCOPED_TRACE(width);
    Column column{.values = std::vector<int64_t>(20 * kBlockRows + 100, Advance(-6, uint64_t{1} << width))};
    for (size_t row = 0; row < column.Rows(); row += kBlockRows) column.values[row] = -5;
    const OneColumn stored(column, Encoding::kPacked);
    CheckIntegerKernels(column, stored.Reader(), 3, RowMask::First(kBlockRows));
    CheckIntegerKernels(column, stored.Reader(), 20, RowMask::First(100));
    CheckIntegerKernels(column, stored.Reader(), 20, RowMask::First(99));
  }
}

template <typename Value>
Column Generate(Kind kind, Value value) {
  Column column{.kind = kind};
  for (int64_t row = 0; row < 20'000; ++row) {
    if constexpr (std::is_same_v<decltype(value(row)), std::string>) {
      column.values.push_back(std::ssize(column.bytes.append(value(row))));
    } else {
      column.values.push_back(std::bit_cast<int64_t>(value(row)));
    }
  }
  return column;
}

TEST(EncodingChoice, FollowsTheData) {
  RandomColumns random(1);
  const auto check = [](Kind kind, auto value, std::string_view encoding, double most_bits) {
    const Column column = Generate(kind, value);
    const OneColumn stored(column);
    EXPECT_TRUE(stored.Summary().encoding.starts_with(encoding)) << stored.Summary().encoding << " for " << encoding;
    const EncodedTablet without_bloom = EncodeTablet({.fields = {{}}}, {column});
    EXPECT_LE(8.0 * static_cast<double>(without_bloom.bytes.size()) / static_cast<double>(column.Rows()), most_bits)
        << encoding;
  };
  check(Kind::kInteger, [](int64_t) { return int64_t{42}; }, "constant", 0.2);
  check(Kind::kInteger, [&](int64_t) { return 1'000'000 + random.Bits(10); }, "packed", 10.3);
  check(Kind::kInteger, [&](int64_t row) { return row * 1000 + random.Bits(3); }, "delta", 5.5);
  check(Kind::kInteger, [](int64_t row) { return row / 500 * 123'457 % 1009; }, "run_length", 0.5);
  check(Kind::kInteger, [&](int64_t) { return random.Bits(12) * 1'000'000; }, "scaled", 12.4);
  check(Kind::kInteger, [&](int64_t) { return int64_t{3} << (random.Below(4) * 10) | 1 << 9; }, "dictionary", 2.4);
  check(Kind::kInteger, [&](int64_t) { return random.Bits(64); }, "plain", 64.3);
  check(Kind::kReal, [&](int64_t) { return static_cast<double>(random.Bits(14)) / 100; }, "alp", 15.5);
  check(Kind::kReal, [&](int64_t) { return double{static_cast<float>(random.Bits(14)) / 10}; }, "alp", 15.5);
  check(Kind::kBytes, [&](int64_t) { return "country " + std::to_string(random.Below(16)); }, "dictionary", 4.6);
  check(
      Kind::kBytes, [&](int64_t) { return "https://example.org/item/" + std::to_string(random.Bits(26)); }, "fsst", 90);
}

TEST(EncodingChoice, CanBeForced) {
  const Column integers = Generate(Kind::kInteger, [](int64_t row) { return row % 100; });
  const Column reals = Generate(Kind::kReal, [](int64_t row) { return std::sqrt(static_cast<double>(row)); });
  const Column texts = Generate(Kind::kBytes, [](int64_t row) { return std::to_string(row % 100); });
  const auto is_used = [](const Column& column, std::string_view name) {
    return OneColumn(column, ParseEncoding(name)).Summary().encoding.starts_with(name);
  };
  for (const char* name : {"packed", "delta", "run_length", "dictionary", "scaled", "plain"})
    EXPECT_TRUE(is_used(integers, name)) << name;
  for (const char* name : {"alp", "plain", "dictionary"}) EXPECT_TRUE(is_used(reals, name)) << name;
  for (const char* name : {"fsst", "plain", "dictionary"}) EXPECT_TRUE(is_used(texts, name)) << name;
  EXPECT_FALSE(is_used(integers, "constant"));
}

}  // namespace
}  // namespace fulmar::format
