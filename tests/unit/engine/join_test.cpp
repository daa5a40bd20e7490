// The index and the key filter of a join against plain containers, on each SIMD target.

#include <gtest/gtest.h>

#include <map>
#include <set>
#include <thread>

#include "engine/join/join_index.h"
#include "engine/join/key_filter.h"
#include "engine/join/text_index.h"
#include "format/one_column.h"
#include "random_columns.h"
#include "simd_targets.h"

namespace fulmar::engine {
namespace {

using format::Column;
using format::Interval;
using format::kBlockRows;
using format::RowMask;

void OnTwoThreads(size_t count, const std::function<void(format::RowRange)>& work) {
  const std::jthread other([&] { work({0, count / 2}); });
  work({count / 2, count});
}

Interval RangeOf(const Column& column) {
  Interval range;
  for (size_t row = 0; row < column.Rows(); ++row) {
    if (!column.IsNull(row)) range.Include({column.values[row], column.values[row]});
  }
  return range;
}

Buffer<uint64_t> Packed(const KeyPacker& packer, const Column& column) {
  Buffer<uint64_t> keys(column.Rows());
  packer.Add(0, column.values, column.nulls.empty() ? nullptr : column.nulls.data(), keys.Data());
  return keys;
}

void CheckIndex(const Column& build, const Column& probe, bool matches_null) {
  const auto packer = KeyPacker::For(std::array{KeyPacker::Part{RangeOf(build), matches_null}});
  if (!packer) {
    EXPECT_GE(format::Distance(RangeOf(build).low, RangeOf(build).high), kNoKey - 1);
    return;
  }
  std::vector<uint32_t> places(build.Rows());
  const JoinIndex index(Packed(*packer, build), packer->Limit(), OnTwoThreads, places);
  ASSERT_EQ(std::set(places.begin(), places.end()).size(), places.size());
  ASSERT_LT(std::ranges::max(places), places.size());

  const auto key_at = [](const Column& column, size_t row) {
    return column.IsNull(row) ? std::nullopt : std::optional(column.values[row]);
  };
  // The first place of each key, and how many it has.
  std::map<std::optional<int64_t>, std::pair<size_t, size_t>> expected;
  for (size_t row = 0; row < build.Rows(); ++row) {
    if (build.IsNull(row) && !matches_null) continue;
    auto& [first, count] = expected.try_emplace(key_at(build, row), places[row], 0).first->second;
    first = std::min<size_t>(first, places[row]);
    ++count;
  }
  const Buffer<uint64_t> keys = Packed(*packer, probe);
  for (size_t first = 0; first < probe.Rows(); first += kBlockRows) {
    const auto block = keys.Span().subspan(first, std::min(kBlockRows, probe.Rows() - first));
    format::BlockArray<uint32_t> positions;
    format::BlockArray<uint32_t> numbers;
    const size_t found = index.Find(block, positions.data(), numbers.data());
    size_t next = 0;
    for (size_t row = 0; row < block.size(); ++row) {
      const auto wanted = expected.find(key_at(probe, first + row));
      if (wanted == expected.end()) continue;
      ASSERT_LT(next, found);
      ASSERT_EQ(positions[next], row);
      const format::RowRange range = index.PlacesOf(numbers[next++]);
      ASSERT_EQ(std::pair(range.begin, range.Size()), wanted->second);
    }
    EXPECT_EQ(next, found);
  }
}

TEST(JoinIndex, FindsEveryRowOfEachKeyAndNoOther) {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    RandomColumns random(seed);
    const Column build = random.Leaf(format::Kind::kInteger, seed % 10 == 0 ? 20'000 : random.RowCount());
    Column probe = random.Leaf(format::Kind::kInteger, random.RowCount());
    probe.Append(build, 0, build.Rows());
    ForEachSimdTarget([&] { CheckIndex(build, probe, seed % 2 == 0); });
  }
}

std::vector<Text> TextsOf(const Column& column) {
  std::vector<Text> texts(column.Rows());
  for (size_t row = 0; row < texts.size(); ++row) {
    const std::string_view bytes = column.Bytes(row);
    std::array<char, sizeof(Text)> words{};
    bytes.copy(&words[sizeof(uint32_t)], Text::kInlineBytes);
    texts[row] = std::bit_cast<Text>(words);
    texts[row].head |= bytes.size();
    if (!texts[row].IsInline()) texts[row].tail = std::bit_cast<uint64_t>(bytes.data());
  }
  return texts;
}

TEST(TextIndex, GivesEqualTextsOneNumberAndOthersNone) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    RandomColumns random(seed);
    const Column probe = random.Texts(kBlockRows);
    Column build = random.Texts(seed == 0 ? 0 : random.RowCount());
    build.Append(probe, 0, seed);
    const TextIndex index(TextsOf(build), OnTwoThreads);
    std::map<std::string_view, uint32_t> known;
    for (size_t row = 0; row < build.Rows(); ++row) {
      const uint32_t number = index.Numbers()[row];
      ASSERT_EQ(build.Bytes(number), build.Bytes(row));
      ASSERT_EQ(known.try_emplace(build.Bytes(row), number).first->second, number);
    }
    format::BlockArray<uint32_t> numbers;
    index.Find(TextsOf(probe), numbers.data());
    for (size_t row = 0; row < probe.Rows(); ++row) {
      const auto found = known.find(probe.Bytes(row));
      ASSERT_EQ(numbers[row], found != known.end() ? found->second : build.Rows());
    }
  }
}

TEST(KeyPacker, KeepsPartsApartOrRefuses) {
  const auto packer = KeyPacker::For(std::array<KeyPacker::Part, 2>{{{{-1, 1}, false}, {{10, 11}, true}}});
  ASSERT_TRUE(packer.has_value());
  std::array<uint64_t, 5> keys{};
  packer->Add(0, std::array<int64_t, 5>{-1, 0, 1, 2, 1}, nullptr, keys.data());
  packer->Add(1, std::array<int64_t, 5>{10, 0, 11, 10, 12}, std::array<uint8_t, 5>{0, 1, 0, 0, 0}.data(), keys.data());
  EXPECT_EQ(keys, (std::array<uint64_t, 5>{0, 5, 7, kNoKey, kNoKey}));
  EXPECT_FALSE(KeyPacker::For(std::vector<KeyPacker::Part>(2, {{0, int64_t{1} << 32}, false})).has_value());
}

void CheckFilter(const Column& column, const std::vector<int64_t>& keys, RandomColumns& random) {
  const std::set<int64_t> wanted(keys.begin(), keys.end());
  KeyFilter filter({*wanted.begin(), *wanted.rbegin()}, keys.size());
  filter.Add(keys);
  filter.Finish(true);
  const format::OneColumn stored(column);
  const format::IntegerSet outline(filter.Outline());
  size_t strays = 0;
  for (size_t block = 0; block < format::BlockCount(column.Rows()); ++block) {
    const size_t count = format::RowsInBlock(column.Rows(), block);
    const RowMask asked = RowMask::First(random.Below(2) == 0 ? count : std::min<size_t>(count, 100));
    RowMask kept = asked;
    filter.Keep(stored.Reader(), block, kept);
    for (size_t row = 0; row < count; ++row) {
      const int64_t value = column.values[block * kBlockRows + row];
      if (wanted.contains(value)) {
        ASSERT_EQ(kept.Test(row), asked.Test(row));
        ASSERT_TRUE(outline.Contains(value) && filter.MayOverlap(stored.Reader().Zone(block)));
      } else {
        ASSERT_FALSE(filter.OutlineIsExact() && outline.Contains(value));
        strays += kept.Test(row) ? 1 : 0;
      }
    }
  }
  EXPECT_LE(strays, column.Rows() / 4);
}

TEST(KeyFilter, KeepsEveryKeyAndFewOthers) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    RandomColumns random(seed);
    const Column column = random.Integers(6500);
    std::vector<int64_t> keys(random.RowCount());
    const size_t reach = 1 + random.Below(column.Rows());
    for (int64_t& key : keys) key = column.values[random.Below(reach)];
    ForEachSimdTarget([&] { CheckFilter(column, keys, random); });
  }
}

}  // namespace
}  // namespace fulmar::engine
