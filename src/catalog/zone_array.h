#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "catalog/zone.h"
#include "format/value_set.h"

namespace fulmar::catalog {

// Integers from `first` to `last`, both included.
struct Interval {
  int64_t first = 0;
  int64_t last = 0;
};

// Zones in 17 bytes each, whatever their type: a byte string is replaced by its rank among the array's bounds, which
// loses nothing however long a prefix they share.
class ZoneCells {
 public:
  // A ValueSet in the integers of one ZoneArray.
  struct Filter {
    // Neither end ever descends. Between two ranks `last` is below `first`: only a zone that spans both matches.
    std::vector<Interval> intervals;
    bool accepts_null = false;
  };

  size_t Size() const { return bounds_.size(); }
  int64_t Minimum(size_t cell) const { return bounds_[cell].first; }

  bool MayMatch(size_t cell, const Filter& filter) const {
    if (filter.accepts_null && (flags_[cell] & kHasNulls) != 0) return true;
    const Interval bounds = bounds_[cell];
    const auto nearest = std::ranges::lower_bound(filter.intervals, bounds.first, {}, &Interval::last);
    return nearest != filter.intervals.end() && nearest->first <= bounds.last && bounds.first <= bounds.last;
  }

  // One cell that covers each `group` consecutive cells, taken in `order`, or as they are when it is empty.
  ZoneCells Summarize(size_t group, std::span<const uint32_t> order) const;

 private:
  friend class ZoneArray;
  enum Flag : uint8_t { kHasNulls = 1, kHasBounds = 2 };

  // Empty, with `first` above `last`, for a cell that has no values.
  std::vector<Interval> bounds_;
  std::vector<uint8_t> flags_;
};

// The zones that some tablets have in one column or partition level.
class ZoneArray {
 public:
  explicit ZoneArray(std::span<const Zone> zones);

  // Puts zone order[i] at index i.
  void Reorder(std::span<const uint32_t> order);

  const ZoneCells& Cells() const { return cells_; }
  // Borrows from this array.
  Zone At(size_t index) const;
  // Overwrites `filter`, whose memory is used again.
  void Translate(const format::ValueSet& values, ZoneCells::Filter& filter) const;

 private:
  void RankByteStrings(std::span<const Zone> zones);
  std::string_view Ranked(size_t rank) const;
  // How many of the ranked strings are below `bytes`.
  int64_t CountBelow(std::string_view bytes) const;

  ZoneCells cells_;
  // The distinct bounds, ascending and end to end. No ends when the bounds are integers.
  std::string ranked_bytes_;
  std::vector<size_t> ranked_ends_;
};

}  // namespace fulmar::catalog
