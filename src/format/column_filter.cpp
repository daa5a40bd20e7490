#include "format/column_filter.h"

#include <algorithm>
#include <ranges>

namespace fulmar::format {
namespace {

constexpr Interval kEverything = {std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};

IntegerSet SearchDictionary(const StoredStrings& entries, const ValueSet& values) {
  TextArena arena;
  const auto codes = std::views::iota(uint32_t{0}, static_cast<uint32_t>(entries.Size()));
  const auto first_at_or_above = [&](const Key& key) -> int64_t {
    arena.Clear();
    const auto is_below = [&](uint32_t code) { return entries.At(code, arena) < std::get<std::string>(key); };
    return std::ranges::partition_point(codes, is_below) - codes.begin();
  };
  std::vector<Interval> intervals;
  intervals.reserve(values.ranges.size());
  for (const KeyRange& range : values.ranges) {
    intervals.push_back(
        {first_at_or_above(range.low), (range.high ? first_at_or_above(*range.high) : std::ssize(codes)) - 1});
  }
  return IntegerSet(intervals);
}

// Keeps the strings of a block that pass.
void KeepPassing(const StoredStrings& strings, size_t block, const ColumnFilter::TextTest& test,
                 const BlockFilter& sieve, TextArena& arena, RowMask& mask) {
  RowMask lacking = mask;
  if (sieve) sieve(block, mask);
  lacking -= mask;
  BlockArray<uint16_t> storage;
  BlockArray<std::string_view> texts;
  const Selection rows = Select(mask, storage);
  arena.Clear();
  strings.Gather(block, rows, arena, texts.data());
  for (size_t i = 0; i < rows.count; ++i) mask.ClearIf(rows[i], !test(texts[i]));
  // A test may read a little past its text.
  static constexpr std::array<char, 32> kZeros{};
  if (lacking.Any() && test(kZeros.data())) mask |= lacking;
}

IntegerSet TestDictionary(const StoredStrings& entries, const ColumnFilter::TextTest& test, TextPiece piece) {
  const BlockFilter sieve = entries.Size() > kBlockRows ? entries.Sieve(piece) : nullptr;
  TextArena arena;
  std::vector<Interval> intervals;
  for (size_t block = 0; block < BlockCount(entries.Size()); ++block) {
    RowMask passing = RowMask::First(RowsInBlock(entries.Size(), block));
    KeepPassing(entries, block, test, sieve, arena, passing);
    BlockArray<uint16_t> storage;
    const Selection rows = Select(passing, storage);
    for (size_t i = 0; i < rows.count; ++i) {
      const auto code = static_cast<int64_t>(block * kBlockRows + rows[i]);
      if (intervals.empty() || intervals.back().high + 1 < code) intervals.push_back({code, code});
      intervals.back().high = code;
    }
  }
  return IntegerSet(intervals);
}

IntegerSet ToZoneKeys(const ColumnReader& column, const ValueSet& values) {
  if (column.GetKind() != Kind::kBytes) return IntegerSet(values);
  if (column.HasTextDictionary()) return SearchDictionary(column.Strings(), values);
  const auto zone_key = [&](const Key& key) { return ZoneKey(column.ZonePrefix(), std::get<std::string>(key)); };
  std::vector<Interval> intervals;
  intervals.reserve(values.ranges.size());
  for (const KeyRange& range : values.ranges) {
    intervals.push_back({zone_key(range.low), range.high ? zone_key(*range.high) : kEverything.high});
  }
  return IntegerSet(intervals);
}

}  // namespace

ColumnFilter::ColumnFilter(const ColumnReader& column, const ValueSet& values)
    : column_(column), accepts_null_(values.accepts_null), zone_keys_(ToZoneKeys(column, values)) {
  if (column.GetKind() != Kind::kBytes || column.HasTextDictionary()) return;
  text_test_ = [&values](std::string_view text) { return values.ContainsBytes(text); };
}

ColumnFilter::ColumnFilter(const ColumnReader& column, TextTest test, TextPiece piece)
    : column_(column),
      zone_keys_(column.HasTextDictionary() ? TestDictionary(column.Strings(), test, piece)
                                            : IntegerSet(std::vector{kEverything})) {
  if (column.HasTextDictionary()) return;
  text_test_ = std::move(test);
  if (column.Rows() > kBlockRows) sieve_ = column.Strings().Sieve(piece);
}

Coverage ColumnFilter::CoverageOf(size_t block) const {
  const Coverage coverage = zone_keys_.Covers(column_.Zone(block));
  return coverage == Coverage::kAll && text_test_ ? Coverage::kSome : coverage;
}

void ColumnFilter::Keep(size_t block, RowMask& mask) {
  const auto keep_values = [&] {
    const Coverage coverage = CoverageOf(block);
    if (coverage == Coverage::kNone) mask = {};
    if (coverage == Coverage::kSome) KeepValues(block, mask);
  };
  if (!column_.HasNulls()) return keep_values();
  RowMask nulls = mask;
  column_.KeepValid(block, mask);
  nulls -= mask;
  keep_values();
  if (accepts_null_) mask |= nulls;
}

void ColumnFilter::KeepValues(size_t block, RowMask& mask) {
  if (text_test_) return KeepPassing(column_.Strings(), block, text_test_, sieve_, arena_, mask);
  if (!values_filter_) {
    const Sequence& values = column_.Values();
    values_filter_ = column_.GetKind() == Kind::kReal ? values.FilterReals(zone_keys_) : values.Filter(zone_keys_);
  }
  values_filter_(block, mask);
}

}  // namespace fulmar::format
