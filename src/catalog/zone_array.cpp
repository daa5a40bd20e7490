#include "catalog/zone_array.h"

#include <limits>
#include <ranges>

namespace fulmar::catalog {
namespace {

constexpr Interval kEverything = {std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};
constexpr Interval kNothing = {kEverything.last, kEverything.first};

bool HasByteBounds(const Zone& zone) {
  return zone.has_bounds && std::holds_alternative<std::string_view>(zone.minimum);
}

}  // namespace

ZoneCells ZoneCells::Summarize(size_t group, std::span<const uint32_t> order) const {
  ZoneCells summary;
  summary.bounds_.assign((Size() + group - 1) / group, kNothing);
  summary.flags_.assign(summary.bounds_.size(), 0);
  for (size_t place = 0; place < Size(); ++place) {
    const size_t cell = order.empty() ? place : order[place];
    Interval& cover = summary.bounds_[place / group];
    cover = {std::min(cover.first, bounds_[cell].first), std::max(cover.last, bounds_[cell].last)};
    summary.flags_[place / group] |= flags_[cell];
  }
  return summary;
}

ZoneArray::ZoneArray(std::span<const Zone> zones) {
  cells_.bounds_.reserve(zones.size());
  cells_.flags_.reserve(zones.size());
  for (const Zone& zone : zones) {
    Interval bounds = zone.has_values ? kEverything : kNothing;
    if (zone.has_bounds && !HasByteBounds(zone)) {
      bounds = {std::get<int64_t>(zone.minimum), std::get<int64_t>(zone.maximum)};
    }
    cells_.bounds_.push_back(bounds);
    cells_.flags_.push_back((zone.has_nulls ? ZoneCells::kHasNulls : 0) |

                            (zone.has_bounds ? ZoneCells::kHasBounds : 0));
  }
  RankByteStrings(zones);
}

void ZoneArray::RankByteStrings(std::span<const Zone> zones) {
  struct Bound {
    std::string_view bytes;
    int64_t* rank;
  };
  std::vector<Bound> bounds;
  for (size_t index = 0; index < zones.size(); ++index) {
    if (!HasByteBounds(zones[index])) continue;
    bounds.push_back({std::get<std::string_view>(zones[index].minimum), &cells_.bounds_[index].first});
    bounds.push_back({std::get<std::string_view>(zones[index].maximum), &cells_.bounds_[index].last});
  }
  std::ranges::sort(bounds, {}, &Bound::bytes);
  for (size_t index = 0; index < bounds.size(); ++index) {
    if (index == 0 || bounds[index].bytes != bounds[index - 1].bytes) {
      ranked_bytes_ += bounds[index].bytes;
      ranked_ends_.push_back(ranked_bytes_.size());
    }
    *bounds[index].rank = static_cast<int64_t>(ranked_ends_.size()) - 1;
  }
  ranked_bytes_.shrink_to_fit();
  ranked_ends_.shrink_to_fit();
}

void ZoneArray::Reorder(std::span<const uint32_t> order) { cells_ = cells_.Summarize(1, order); }

Zone ZoneArray::At(size_t index) const {
  const uint8_t flags = cells_.flags_[index];
  const Interval bounds = cells_.bounds_[index];
  Zone zone{.has_nulls = (flags & ZoneCells::kHasNulls) != 0,
            .has_values = bounds.first <= bounds.last,
            .has_bounds = (flags & ZoneCells::kHasBounds) != 0,
            .minimum = bounds.first,
            .maximum = bounds.last};
  if (zone.has_bounds && !ranked_ends_.empty()) {
    zone.minimum = Ranked(static_cast<size_t>(bounds.first));
    zone.maximum = Ranked(static_cast<size_t>(bounds.last));
  }
  return zone;
}

void ZoneArray::Translate(const format::ValueSet& values, ZoneCells::Filter& filter) const {
  filter.accepts_null = values.accepts_null;
  filter.intervals.clear();
  if (values.ranges.empty()) return;
  const bool is_ranked = !ranked_ends_.empty();
  if (std::holds_alternative<std::string>(values.ranges.front().low) != is_ranked) {
    // No zone has bounds that these keys can be compared with.
    filter.intervals.push_back(kEverything);
    return;
  }
  const auto lowest_not_below = [&](const format::Key& key) {
    return is_ranked ? CountBelow(std::get<std::string>(key)) : std::get<int64_t>(key);
  };
  for (const format::KeyRange& range : values.ranges) {
    filter.intervals.push_back(
        {lowest_not_below(range.low), range.high ? lowest_not_below(*range.high) - 1 : kEverything.last});
  }
}

std::string_view ZoneArray::Ranked(size_t rank) const {
  const size_t begin = rank == 0 ? 0 : ranked_ends_[rank - 1];
  return {ranked_bytes_.data() + begin, ranked_ends_[rank] - begin};
}

int64_t ZoneArray::CountBelow(std::string_view bytes) const {
  const auto ranks = std::views::iota(uint32_t{0}, static_cast<uint32_t>(ranked_ends_.size()));
  return std::ranges::partition_point(ranks, [&](uint32_t rank) { return Ranked(rank) < bytes; }) - ranks.begin();
}

}  // namespace fulmar::catalog
