#include "table/merge_column.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "base/error.h"

namespace fulmar::table {
namespace {

using format::Column;
using format::Kind;
using Function = catalog::MergeRule::Function;

constexpr size_t kWideBytes = 16;
__extension__ using UnsignedInt128 = unsigned __int128;

// A stored integer as an unsigned one of the same order. Its distance from the type's stored zero is its value.
UnsignedInt128 BitsOf(int64_t stored) { return static_cast<uint64_t>(stored) ^ (uint64_t{1} << 63); }

UnsignedInt128 BitsOf(std::string_view stored) {
  UnsignedInt128 bits = 0;
  for (const char byte : stored) bits = bits << 8 | static_cast<uint8_t>(byte);
  return bits;
}

UnsignedInt128 BitsOf(const format::Key& key) {
  const auto* wide = std::get_if<std::string>(&key);
  return wide != nullptr ? BitsOf(std::string_view(*wide)) : BitsOf(std::get<int64_t>(key));
}

// Calls add(key's number, column, row) for each value that is not NULL, in order. Returns the NULL flags of the sums.
template <typename Add>
std::vector<uint8_t> ForEachValue(const Column& old, const Column& written, const MergeGroups& groups, Add add) {
  std::vector<uint8_t> nulls(groups.count, 1);
  for (const auto& [column, numbers] : {std::pair(&old, groups.of_old), std::pair(&written, groups.of_written)}) {
    for (size_t row = 0; row < numbers.size(); ++row) {
      if (column->IsNull(row)) continue;
      add(numbers[row], *column, row);
      nulls[numbers[row]] = 0;
    }
  }
  if (std::ranges::find(nulls, 1) == nulls.end()) nulls.clear();
  return nulls;
}

[[noreturn]] void ThrowOverflow(const catalog::ColumnDefinition& column) {
  throw Error(sqlstate::kOutOfRange, "the sum in column \"{}\" is out of range for {}", column.name, column.sql_type);
}

// `Bits` is as wide as the stored values.
template <typename Bits>
Column SumIntegers(const catalog::ColumnDefinition& column, const Column& old, const Column& written,
                   const MergeGroups& groups) {
  constexpr bool kIsWide = sizeof(Bits) == kWideBytes;
  const auto zero = static_cast<Bits>(BitsOf(column.merge.zero));
  const auto lowest = static_cast<Bits>(BitsOf(column.merge.lowest));
  const auto highest = static_cast<Bits>(BitsOf(column.merge.highest));
  std::vector<Bits> sums(groups.count, zero);
  Column merged{.kind = written.kind};
  merged.nulls = ForEachValue(old, written, groups, [&](uint32_t group, const Column& values, size_t row) {
    const auto value = static_cast<Bits>(kIsWide ? BitsOf(values.Bytes(row)) : BitsOf(values.values[row]));
    Bits& sum = sums[group];
    if (value >= zero ? value - zero > highest - sum : zero - value > sum - lowest) ThrowOverflow(column);
    sum += value - zero;
  });
  merged.values.resize(groups.count);
  for (size_t group = 0; group < groups.count; ++group) {
    if constexpr (kIsWide) {
      for (size_t byte = merged.IsNull(group) ? 0 : kWideBytes; byte-- > 0;) {
        merged.bytes.push_back(static_cast<char>(sums[group] >> (8 * byte)));
      }
      merged.values[group] = std::ssize(merged.bytes);
    } else {
      merged.values[group] = static_cast<int64_t>(BitsOf(static_cast<int64_t>(sums[group])));
    }
  }
  return merged;
}

Column SumReals(const catalog::ColumnDefinition& column, const Column& old, const Column& written,
                const MergeGroups& groups) {
  // Adding anything to -0 gives that thing, 0 and -0 included.
  Column merged{.kind = Kind::kReal, .values = std::vector<int64_t>(groups.count, std::bit_cast<int64_t>(-0.0))};
  merged.nulls = ForEachValue(old, written, groups, [&](uint32_t group, const Column& values, size_t row) {
    const auto left = std::bit_cast<double>(merged.values[group]);
    const auto right = std::bit_cast<double>(values.values[row]);
    const double sum =
        column.merge.is_single_precision ? static_cast<float>(left) + static_cast<float>(right) : left + right;
    if (std::isinf(sum) && std::isfinite(left) && std::isfinite(right)) ThrowOverflow(column);
    merged.values[group] = std::bit_cast<int64_t>(sum);
  });
  return merged;
}

bool Supersedes(Function function, const Column& values, size_t later, size_t earlier) {
  if (function == Function::kReplace || values.IsNull(earlier)) return true;
  if (values.IsNull(later)) return false;
  if (function == Function::kLast) return true;
  const auto order = Compare(values, later, values, earlier);
  return function == Function::kMinimum ? std::is_lt(order) : std::is_gt(order);
}

Column Pick(Function function, Column values, const Column& written, const MergeGroups& groups) {
  constexpr uint32_t kNone = ~uint32_t{0};
  values.Append(written, 0, written.Rows());
  std::vector<uint32_t> picked(groups.count, kNone);
  uint32_t row = 0;
  for (const std::span<const uint32_t> numbers : {groups.of_old, groups.of_written}) {
    for (const uint32_t group : numbers) {
      if (picked[group] == kNone || Supersedes(function, values, row, picked[group])) picked[group] = row;
      ++row;
    }
  }
  Column merged = values.EmptyCopy();
  merged.Append(values, picked);
  return merged;
}

}  // namespace

Column MergeColumn(const catalog::ColumnDefinition& column, Column old, const Column& written,
                   const MergeGroups& groups) {
  if (column.merge.function != Function::kSum) return Pick(column.merge.function, std::move(old), written, groups);
  if (written.kind == Kind::kReal) return SumReals(column, old, written, groups);
  return (written.kind == Kind::kBytes ? SumIntegers<UnsignedInt128> : SumIntegers<uint64_t>)(column, old, written,
                                                                                              groups);
}

}  // namespace fulmar::table
