#include "engine/kernels.h"

#include <gtest/gtest.h>

#include <chrono>
#include <functional>

#include "engine/calendar.h"
#include "random_columns.h"
#include "simd_targets.h"

namespace fulmar::engine {
namespace {

using format::BlockArray;
using format::Int128;
using format::kBlockRows;
using Reference = std::function<int64_t(int64_t, int64_t)>;

struct Input {
  BlockArray<int64_t> values{};
  Interval range;
};

Input RandomInput(RandomColumns& random, size_t width, bool is_signed) {
  Input input;
  for (size_t row = 0; row < kBlockRows; ++row) {
    input.values[row] = random.Bits(width) - (is_signed ? random.Bits(width) : 0);
    input.range.Include({input.values[row], input.values[row]});
  }
  return input;
}

Input ConstantInput(int64_t value) {
  Input input{.range = {value, value}};
  input.values.fill(value);
  return input;
}

int64_t RoundedDown(Int128 value, Int128 by) { return static_cast<int64_t>((value - (value % by + by) % by) / by); }

void Check(RandomColumns& random, const Node& node, const Input& left, const Input& right, const Reference& reference) {
  const auto range = RangeOf(node, std::array{left.range, right.range});
  if (!range) return;
  BlockArray<uint16_t> storage;
  const format::Selection some = Select(random.Mask(kBlockRows), storage);
  for (const format::Selection rows : std::array{format::Selection{.count = kBlockRows - 3}, some}) {
    BlockArray<int64_t> out;
    Compute(node, {{left.values.data(), right.values.data()}, {left.range, right.range}}, rows, out.data());
    for (size_t i = 0; i < rows.count; ++i) {
      const size_t row = rows[i];
      ASSERT_EQ(out[row], reference(left.values[row], right.values[row]))
          << left.values[row] << " and " << right.values[row];
      ASSERT_TRUE(range->low <= out[row] && out[row] <= range->high);
    }
  }
}

TEST(Kernels, ComputeIntegersExactlyAndWithinTheirRange) {
  ForEachSimdTarget([] {
    for (uint64_t seed = 0; seed < 126; ++seed) {
      SCOPED_TRACE(seed);
      RandomColumns random(seed);
      const Input left = RandomInput(random, 1 + seed / 2, seed % 2 == 0);
      const Input right = RandomInput(random, 1 + random.Below(34), random.Below(2) == 0);
      const Input divisor = ConstantInput(1 + random.Bits(random.Below(56)));
      Check(random, {.operation = Operation::kAdd}, left, right, std::plus());
      Check(random, {.operation = Operation::kSubtract}, left, right, std::minus());
      Check(random, {.operation = Operation::kMultiply}, left, right, std::multiplies());
      Check(random, {.operation = Operation::kDivide}, left, divisor, std::divides());
      Check(random, {.operation = Operation::kRemainder}, left, divisor, std::modulus());
      Check(random, {.operation = Operation::kFloorDivide}, left, divisor, RoundedDown);
    }
  });
}

TEST(Kernels, DivideExactlyAroundMultiplesOfTheDivisor) {
  ForEachSimdTarget([] {
    for (uint64_t seed = 0; seed < 300; ++seed) {
      RandomColumns random(seed);
      const int64_t divisor = 1 + random.Bits(seed / 6);
      // The widest range that is divided as doubles, anywhere among the integers.
      const int64_t span = (int64_t{1} << 51) - 1 - divisor;
      const int64_t low = std::array{int64_t{0}, random.Bits(62), -random.Bits(62)}[seed % 3];
      Input left{.range = {low, low + span}};
      for (int64_t& value : left.values) {
        value = low + random.Bits(51);
        value = std::clamp<int64_t>(value - value % divisor + random.Below(3) - 1, left.range.low, left.range.high);
      }
      Check(random, {.operation = Operation::kDivide}, left, ConstantInput(divisor), std::divides());
      Check(random, {.operation = Operation::kRemainder}, left, ConstantInput(divisor), std::modulus());
      Check(random, {.operation = Operation::kFloorDivide}, left, ConstantInput(divisor), RoundedDown);
    }
  });
}

TEST(Kernels, RunsOfGroupsSumAsTheirRowsDo) {
  ForEachSimdTarget([] {
    for (uint64_t seed = 0; seed < 200; ++seed) {
      SCOPED_TRACE(seed);
      RandomColumns random(seed);
      const Input input = RandomInput(random, seed % 4 < 2 ? 40 : 32, /*is_signed=*/seed % 4 < 2);
      const size_t run_rows = kRowsPerRun + random.Below(100);
      BlockArray<uint32_t> groups;
      for (size_t row = 0; row < groups.size(); ++row) groups[row] = row / run_rows % 3;
      const size_t begin = random.Below(1000);
      format::RowMask mask = format::RowMask::First(seed % 2 == 0 ? kBlockRows : begin + 16 + random.Below(1000));
      mask.ClearRange(0, begin);
      BlockArray<uint16_t> storage;
      const format::Selection rows = Select(mask, storage);

      std::array<int64_t, 3> expected{};
      for (size_t i = 0; i < rows.count; ++i) expected[groups[rows[i]]] += input.values[rows[i]] + 4;
      RunStorage runs;
      std::array<int64_t, 3> sums{};
      const std::span<GroupRun> found = FindRuns(rows, groups.data(), runs);
      if (seed % 4 < 2) {
        SumRuns(input.values.data(), found, /*row_weight=*/4, sums.data());
      } else {
        BlockArray<uint32_t> narrow;
        std::ranges::copy(input.values, narrow.begin());
        SumRuns(narrow.data(), found, /*row_weight=*/4, sums.data());
      }
      ASSERT_EQ(sums, expected);

      for (size_t row = 0; row < groups.size(); ++row) groups[row] = row / 2;
      ASSERT_TRUE(FindRuns(rows, groups.data(), runs).empty());
    }
  });
}

TEST(Kernels, ARangeThatMayOverflowIsRefused) {
  const Interval large{0, int64_t{1} << 62};
  EXPECT_EQ(RangeOf({.operation = Operation::kAdd}, std::array{large, large}), std::nullopt);
  EXPECT_EQ(RangeOf({.operation = Operation::kMultiply}, std::array{large, Interval{-3, 1}}), std::nullopt);
  EXPECT_EQ(RangeOf({.operation = Operation::kSubtract}, std::array{large, large}),
            (Interval{-large.high, large.high}));
}

TEST(Kernels, CompareAndBlend) {
  const std::vector<std::pair<Operation, Reference>> comparisons = {{Operation::kLess, std::less()},
                                                                    {Operation::kLessOrEqual, std::less_equal()},
                                                                    {Operation::kEqual, std::equal_to()},
                                                                    {Operation::kNotEqual, std::not_equal_to()}};
  ForEachSimdTarget([&] {
    RandomColumns random(1);
    const Input left = RandomInput(random, 2, true);
    const Input right = RandomInput(random, 2, true);
    for (const auto& [operation, reference] : comparisons) {
      format::RowMask mask = format::RowMask::First(2001);
      KeepCompared(operation, left.values.data(), right.values.data(), 2001, mask);
      BlockArray<int64_t> blended;
      Blend(mask, left.values.data(), right.values.data(), 2001, blended.data());
      for (size_t row = 0; row < 2001; ++row) {
        ASSERT_EQ(mask.Test(row), reference(left.values[row], right.values[row]) != 0);
        ASSERT_EQ(blended[row], (mask.Test(row) ? left : right).values[row]);
      }
    }
  });
}

TEST(Calendar, AgreesWithTheStandardLibrary) {
  for (int days = -11'000'000; days < 11'000'000; days += std::abs(days) < 150'000 ? 1 : 997) {
    const std::chrono::year_month_day expected{std::chrono::sys_days(std::chrono::days(days))};
    const CivilDate date = ToCivil(days);
    ASSERT_EQ(std::chrono::year(date.year) / std::chrono::month(date.month) / std::chrono::day(date.day), expected)
        << days;
  }
  // The calendar repeats every 400 years, which carries the check out to the limits.
  for (const int64_t days : {-kMaxCalendarDays, kMaxCalendarDays}) {
    const CivilDate near = ToCivil(days % 146'097);
    const CivilDate far = ToCivil(days);
    EXPECT_EQ(std::tuple(far.year, far.month, far.day),
              std::tuple(near.year + days / 146'097 * 400, near.month, near.day));
  }
}

bool MatchesSlowly(std::string_view text, std::string_view pattern) {
  if (pattern.empty()) return text.empty();
  if (pattern[0] == '%')
    return MatchesSlowly(text, pattern.substr(1)) || (!text.empty() && MatchesSlowly(text.substr(1), pattern));
  return !text.empty() && text[0] == pattern[0] && MatchesSlowly(text.substr(1), pattern.substr(1));
}

TEST(LikePattern, AgreesWithBacktracking) {
  RandomColumns random(1);
  const auto draw = [&](size_t length, std::string_view letters) {
    std::string text;
    while (text.size() < length) text.push_back(letters[random.Below(letters.size())]);
    return text;
  };
  for (int round = 0; round < 20'000; ++round) {
    const std::string padded = draw(16 + random.Below(40), "abc");
    const std::string_view text(padded.data(), padded.size() - 16);
    const std::string pattern = draw(random.Below(9), "abc%%");
    ASSERT_EQ(LikePattern::Parse(pattern).Matches(text), MatchesSlowly(text, pattern)) << text << " LIKE " << pattern;
  }
}

}  // namespace
}  // namespace fulmar::engine
