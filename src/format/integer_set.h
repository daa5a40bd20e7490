#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "format/block.h"
#include "format/value_set.h"

namespace fulmar::format {

// How much of an interval a set holds.
enum class Coverage : uint8_t { kNone, kSome, kAll };

// A set of integers, arranged for testing many values. Immutable and thread-safe.
class IntegerSet {
 public:
  // Up to this many intervals are tested one after the other with SIMD; more are looked up value by value.
  static constexpr size_t kFewIntervals = 4;

  // The intervals ascend. Empty ones are dropped, and those that touch or overlap are joined.
  explicit IntegerSet(const std::vector<Interval>& intervals);
  // The keys of a set of integer keys.
  explicit IntegerSet(const ValueSet& values);

  // The set of x in `domain` for which this set holds decode(x), where `decode` never descends.
  template <typename Decode>
  IntegerSet Preimage(Interval domain, Decode decode) const;

  // The intervals that overlap `range`.
  std::span<const Interval> Overlapping(Interval range) const;
  Coverage Covers(Interval range) const;
  bool Contains(int64_t value) const {
    if (bitmap_.empty()) return !Overlapping({value, value}).empty();
    const uint64_t bit = std::min(Distance(intervals_[0].low, value), bitmap_.size() * 64 - 1);
    return (bitmap_[bit / 64] >> (bit % 64) & 1) != 0;
  }

  // Keeps the rows whose value is in the set. `values` is a BlockArray's.
  void Keep(const int64_t* values, size_t count, RowMask& mask) const;

 private:
  void FillSieve();

  std::vector<Interval> intervals_;
  // For many intervals that lie close together: a bit for each integer from the first on. The last bit is clear.
  std::vector<uint64_t> bitmap_;
  // For a few thousand integers that lie far apart: a bit for the hash of each, which most other integers miss.
  std::vector<uint64_t> sieve_;
};

// Keeps the rows that keep_between(interval, mask) keeps for any of the intervals.
template <typename KeepBetween>
void KeepInAny(std::span<const Interval> intervals, RowMask& mask, KeepBetween keep_between) {
  if (intervals.size() == 1) return keep_between(intervals[0], mask);
  RowMask kept;
  for (const Interval interval : intervals) {
    RowMask inside = mask;
    keep_between(interval, inside);
    kept |= inside;
  }
  mask = kept;
}

template <typename Decode>
IntegerSet IntegerSet::Preimage(Interval domain, Decode decode) const {
  // The first x for which `reached` holds, or the end of the domain.
  const auto first = [&](auto reached) {
    Int128 low = domain.low;
    Int128 high = Int128{domain.high} + 1;
    while (low < high) {
      const Int128 middle = low + (high - low) / 2;
      if (reached(decode(static_cast<int64_t>(middle)))) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  };
  std::vector<Interval> result;
  for (const Interval interval : Overlapping({decode(domain.low), decode(domain.high)})) {
    const Int128 begin = first([&](int64_t value) { return value >= interval.low; });
    const Int128 end = first([&](int64_t value) { return value > interval.high; });
    if (begin < end) result.push_back({static_cast<int64_t>(begin), static_cast<int64_t>(end - 1)});
  }
  return IntegerSet(result);
}

}  // namespace fulmar::format
