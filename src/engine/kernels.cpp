#include "engine/kernels.h"

#include <bit>
#include <limits>
#include <numeric>

#include "engine/calendar.h"
#include "engine/real_order.h"
#include "format/small_reals.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

// Plain loops here are vectorised by the compiler, once for each target.
HWY_BEFORE_NAMESPACE();
namespace fulmar::engine::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using format::kSmallBits;
using format::RowMask;
using format::Selection;
using format::SmallToReal;

using Tag = hn::CappedTag<int64_t, 8>;
constexpr Tag kTag;
constexpr size_t kStep = hn::MaxLanes(kTag);
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

HWY_INLINE double Real(uint64_t bits) { return std::bit_cast<double>(bits); }
HWY_INLINE int64_t Bits(double real) { return std::bit_cast<int64_t>(real); }

bool Within(Interval range, int bits) {
  return range.low >= -(int64_t{1} << bits) && range.high < (int64_t{1} << bits);
}

// Operands are unsigned, so that arithmetic on the positions that are not selected may wrap.
template <typename Function>
HWY_INLINE void Map(const Operands& operands, Selection rows, int64_t* HWY_RESTRICT out, Function function) {
  const auto* HWY_RESTRICT left = reinterpret_cast<const uint64_t*>(operands.values[0]);
  const auto* HWY_RESTRICT right = reinterpret_cast<const uint64_t*>(operands.values[1]);
  const auto at = [&](size_t row) HWY_ATTR {
    if constexpr (std::is_invocable_v<Function, uint64_t>) {
      out[row] = static_cast<int64_t>(function(left[row]));
    } else {
      out[row] = static_cast<int64_t>(function(left[row], right[row]));
    }
  };
  if (rows.rows == nullptr) {
    for (size_t row = 0; row < rows.count; ++row) at(row);
  } else {
    for (size_t i = 0; i < rows.count; ++i) at(rows.rows[i]);
  }
}

// Rounds down, for dividends that lie close together. Each is measured from the middle of the values that share one
// quotient. The exact result of that is 1 / (2 * divisor) or more from any half, which is twice what doubles may lose.
void DivideNearby(bool gives_remainder, const Operands& operands, Selection rows, int64_t* out) {
  const Interval range = operands.ranges[0];
  const auto divisor = static_cast<uint64_t>(operands.ranges[1].low);
  const auto middle = static_cast<uint64_t>(FloorDivide(std::midpoint(range.low, range.high), operands.ranges[1].low));
  const uint64_t twice_origin = 2 * middle * divisor + divisor - 1;
  const double half_inverse = 0.5 / static_cast<double>(divisor);
  const auto quotient = [=](uint64_t value) HWY_ATTR {
    return middle + format::RoundSmall(SmallToReal(2 * value - twice_origin) * half_inverse);
  };
  if (!gives_remainder) return Map(operands, rows, out, quotient);
  Map(operands, rows, out, [=](uint64_t value) HWY_ATTR { return value - quotient(value) * divisor; });
}

void Divide(Operation operation, const Operands& operands, Selection rows, int64_t* out) {
  const Interval range = operands.ranges[0];
  const int64_t divisor = operands.ranges[1].low;
  const bool rounds_down = operation == Operation::kFloorDivide || range.low >= 0;
  if (rounds_down && format::Int128{range.high} - range.low + divisor < int64_t{1} << kSmallBits) {
    return DivideNearby(operation == Operation::kRemainder, operands, rows, out);
  }
  Map(operands, rows, out, [=](int64_t value) HWY_ATTR {
    if (operation == Operation::kRemainder) return value % divisor;
    return rounds_down ? FloorDivide(value, divisor) : value / divisor;
  });
}

void Multiply(const Operands& operands, Selection rows, int64_t* out) {
  // Before AVX-512, multiplying 64-bit lanes takes three multiplications of halves.
  const auto is_half = [](Interval range) { return range.low >= 0 && Within(range, 32); };
  if (rows.rows != nullptr || !is_half(operands.ranges[0]) || !is_half(operands.ranges[1])) {
    return Map(operands, rows, out, [](uint64_t left, uint64_t right) HWY_ATTR { return left * right; });
  }
  const hn::Repartition<uint32_t, Tag> halves;
  for (size_t row = 0; row < rows.count; row += kStep) {
    const auto left = hn::BitCast(halves, hn::LoadU(kTag, operands.values[0] + row));
    const auto right = hn::BitCast(halves, hn::LoadU(kTag, operands.values[1] + row));
    hn::StoreU(hn::BitCast(kTag, hn::MulEven(left, right)), kTag, out + row);
  }
}

void ComputeReals(Operation operation, const Operands& operands, Selection rows, int64_t* out) {
  const auto map = [&](auto function) HWY_ATTR { Map(operands, rows, out, function); };
  switch (operation) {
    case Operation::kAdd:
      return map([](uint64_t left, uint64_t right) HWY_ATTR { return Bits(Real(left) + Real(right)); });
    case Operation::kSubtract:
      return map([](uint64_t left, uint64_t right) HWY_ATTR { return Bits(Real(left) - Real(right)); });
    case Operation::kMultiply:
      return map([](uint64_t left, uint64_t right) HWY_ATTR { return Bits(Real(left) * Real(right)); });
    case Operation::kDivide:
      return map([](uint64_t left, uint64_t right) HWY_ATTR { return Bits(Real(left) / Real(right)); });
    default:
      if (Within(operands.ranges[0], kSmallBits))
        return map([](uint64_t value) HWY_ATTR { return Bits(SmallToReal(value)); });
      return map([](int64_t value) HWY_ATTR { return Bits(static_cast<double>(value)); });
  }
}

void ComputeNode(const Node& node, const Operands& operands, Selection rows, int64_t* out) {
  if (node.type == Type::kReal) return ComputeReals(node.operation, operands, rows, out);
  const auto map = [&](auto function) HWY_ATTR { Map(operands, rows, out, function); };
  switch (node.operation) {
    case Operation::kAdd:
      return map([](uint64_t left, uint64_t right) HWY_ATTR { return left + right; });
    case Operation::kSubtract:
      return map([](uint64_t left, uint64_t right) HWY_ATTR { return left - right; });
    case Operation::kMultiply:
      return Multiply(operands, rows, out);
    case Operation::kRealKey:
      return map([](uint64_t bits) HWY_ATTR { return format::RealKey(Real(bits)); });
    case Operation::kRealOrder:
      return map([](int64_t bits) HWY_ATTR { return RealOrder(bits); });
    case Operation::kYear:
      return map([](int64_t days) HWY_ATTR { return ToCivil(days).year; });
    case Operation::kMonth:
      return map([](int64_t days) HWY_ATTR { return ToCivil(days).month; });
    case Operation::kDay:
      return map([](int64_t days) HWY_ATTR { return ToCivil(days).day; });
    default:
      return Divide(node.operation, operands, rows, out);
  }
}

void BlendValues(const RowMask& mask, const int64_t* chosen, const int64_t* other, size_t count, int64_t* out) {
  const auto lane_bits = hn::Shl(hn::Set(kTag, 1), hn::Iota(kTag, 0));
  for (size_t row = 0; row < count; row += kStep) {
    const auto bits = hn::Set(kTag, static_cast<int64_t>(mask.words[row / 64] >> (row % 64)));
    const auto blended =
        hn::IfThenElse(hn::TestBit(bits, lane_bits), hn::LoadU(kTag, chosen + row), hn::LoadU(kTag, other + row));
    hn::StoreU(blended, kTag, out + row);
  }
}

template <bool kEquality>
void KeepWhere(const int64_t* left, const int64_t* right, size_t count, bool negated, RowMask& mask) {
  for (size_t word = 0; word * 64 < count; ++word) {
    if (mask.words[word] == 0) continue;
    uint64_t bits = 0;
    HWY_UNROLL(16)
    for (size_t bit = 0; bit < 64; bit += kStep) {
      const auto first = hn::LoadU(kTag, left + word * 64 + bit);
      const auto second = hn::LoadU(kTag, right + word * 64 + bit);
      bits |= hn::BitsFromMask(kTag, kEquality ? hn::Eq(first, second) : hn::Lt(first, second)) << bit;
    }
    mask.words[word] &= negated ? ~bits : bits;
  }
}

void Compare(Operation comparison, const int64_t* one, const int64_t* other, size_t count, RowMask& mask) {
  if (comparison == Operation::kLess) return KeepWhere<false>(one, other, count, false, mask);
  if (comparison == Operation::kLessOrEqual) return KeepWhere<false>(other, one, count, true, mask);
  KeepWhere<true>(one, other, count, comparison == Operation::kNotEqual, mask);
}

Interval RangeOfRows(const int64_t* values, Selection rows) {
  int64_t low = kHighest;
  int64_t high = std::numeric_limits<int64_t>::min();
  for (size_t i = 0; i < rows.count; ++i) {
    const int64_t value = values[rows[i]];
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  return {low, high};
}

double SumOfReals(const int64_t* values, Selection rows) {
  // Sixteen running sums, on any target, hide the latency of addition and keep the result the same everywhere.
  std::array<double, 16> sums{};
  size_t i = 0;
  for (; i + sums.size() <= rows.count; i += sums.size()) {
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += Real(values[rows[i + lane]]);
  }
  double total = 0;
  for (const double sum : sums) total += sum;
  for (; i < rows.count; ++i) total += Real(values[rows[i]]);
  return total;
}

size_t Runs(const uint32_t* groups, format::RowRange rows, GroupRun* runs) {
  constexpr size_t kRowsAtOnce = 32;
  static_assert(format::kBlockRows + kRowsAtOnce <= format::kBlockCapacity);
  const hn::CappedTag<uint32_t, 16> tag;
  size_t count = 0;
  auto begin = static_cast<uint16_t>(rows.begin);
  for (size_t row = rows.begin; row + 1 < rows.end; row += kRowsAtOnce) {
    uint32_t same = 0;
    HWY_UNROLL(8)
    for (size_t bit = 0; bit < kRowsAtOnce; bit += hn::MaxLanes(tag)) {
      const uint32_t* here = groups + row + bit;
      same |= hn::BitsFromMask(tag, hn::Eq(hn::LoadU(tag, here), hn::LoadU(tag, here + 1))) << bit;
    }
    for (uint32_t bits = ~same; bits != 0; bits &= bits - 1) {
      const auto end = static_cast<uint16_t>(row + std::countr_zero(bits) + 1);
      if (end >= rows.end) break;
      if (count > 1 + (begin - rows.begin) / kRowsPerRun) return 0;
      runs[count++] = {groups[begin], begin, end};
      begin = end;
    }
  }
  runs[count] = {groups[begin], begin, static_cast<uint16_t>(rows.end)};
  return count + 1;
}

template <typename Load>
HWY_INLINE void SumLoadedRuns(Load load, std::span<const GroupRun> runs, int64_t row_weight, int64_t* sums) {
  for (const auto [group, begin, end] : runs) {
    auto sum = hn::Zero(kTag);
    size_t row = begin;
    for (; row + kStep <= end; row += kStep) sum = hn::Add(sum, load(row));
    sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(kTag, end - row), load(row)));
    sums[group] += hn::ReduceSum(kTag, sum) + (end - begin) * row_weight;
  }
}

void SumWideRuns(const int64_t* values, std::span<const GroupRun> runs, int64_t row_weight, int64_t* sums) {
  SumLoadedRuns([=](size_t row) HWY_ATTR { return hn::LoadU(kTag, values + row); }, runs, row_weight, sums);
}

void SumNarrowRuns(const uint32_t* values, std::span<const GroupRun> runs, int64_t row_weight, int64_t* sums) {
  const auto load = [=](size_t row)
                        HWY_ATTR { return hn::PromoteTo(kTag, hn::LoadU(hn::Rebind<uint32_t, Tag>(), values + row)); };
  SumLoadedRuns(load, runs, row_weight, sums);
}

void Combine(const uint32_t* HWY_RESTRICT codes, uint32_t size, size_t count, uint32_t* HWY_RESTRICT slots) {
  for (size_t row = 0; row < count; ++row) slots[row] = slots[row] * size + codes[row];
}

void Spread(uint32_t copies, size_t count, uint32_t* slots) {
  const int shift = std::countr_zero(copies);
  for (uint32_t row = 0; row < static_cast<uint32_t>(count); ++row)
    slots[row] = slots[row] << shift | (row & (copies - 1));
}

}  // namespace
}  // namespace fulmar::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fulmar::engine {

HWY_EXPORT(ComputeNode);
HWY_EXPORT(BlendValues);
HWY_EXPORT(Compare);
HWY_EXPORT(RangeOfRows);
HWY_EXPORT(SumOfReals);
HWY_EXPORT(Runs);
HWY_EXPORT(SumWideRuns);
HWY_EXPORT(SumNarrowRuns);
HWY_EXPORT(Combine);
HWY_EXPORT(Spread);

void Compute(const Node& node, const Operands& operands, format::Selection rows, int64_t* out) {
  HWY_DYNAMIC_DISPATCH(ComputeNode)(node, operands, rows, out);
}

void Blend(const format::RowMask& mask, const int64_t* chosen, const int64_t* other, size_t count, int64_t* out) {
  HWY_DYNAMIC_DISPATCH(BlendValues)(mask, chosen, other, count, out);
}

void KeepCompared(Operation comparison, const int64_t* left, const int64_t* right, size_t count,
                  format::RowMask& mask) {
  HWY_DYNAMIC_DISPATCH(Compare)(comparison, left, right, count, mask);
}

Interval FindRange(const int64_t* values, format::Selection rows) {
  return HWY_DYNAMIC_DISPATCH(RangeOfRows)(values, rows);
}

double SumReals(const int64_t* values, format::Selection rows) {
  return HWY_DYNAMIC_DISPATCH(SumOfReals)(values, rows);
}

std::span<GroupRun> FindRuns(format::Selection rows, const uint32_t* groups, RunStorage& runs) {
  if (rows.count < kRowsPerRun || rows[rows.count - 1] - rows[0] + 1 != rows.count) return {};
  return std::span(runs).first(HWY_DYNAMIC_DISPATCH(Runs)(groups, {rows[0], rows[0] + rows.count}, runs.data()));
}

void SumRuns(const int64_t* values, std::span<const GroupRun> runs, int64_t row_weight, int64_t* sums) {
  HWY_DYNAMIC_DISPATCH(SumWideRuns)(values, runs, row_weight, sums);
}

void SumRuns(const uint32_t* values, std::span<const GroupRun> runs, int64_t row_weight, int64_t* sums) {
  HWY_DYNAMIC_DISPATCH(SumNarrowRuns)(values, runs, row_weight, sums);
}

void CombineCodes(const uint32_t* codes, uint32_t size, size_t count, uint32_t* slots) {
  HWY_DYNAMIC_DISPATCH(Combine)(codes, size, count, slots);
}

void SpreadSlots(uint32_t copies, size_t count, uint32_t* slots) { HWY_DYNAMIC_DISPATCH(Spread)(copies, count, slots); }

}  // namespace fulmar::engine
#endif
