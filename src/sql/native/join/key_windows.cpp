#include "sql/native/join/key_windows.h"

#include "sql/native/sorted_input.h"

namespace fulmar::sql {
namespace {

using format::Interval;

constexpr size_t kWindowBlocks = 16;
// Each window may have to read these.
constexpr size_t kMostUnorderedBlocks = 64;

}  // namespace

std::optional<KeyWindows> KeyWindows::Of(const duckdb::PhysicalTableScan& scan, size_t column) {
  std::vector<Interval> zones;
  const auto note = [&](const format::ColumnReader& key, bool /*is_sorted*/) {
    for (size_t block = 0; block < format::BlockCount(key.Rows()); ++block) zones.push_back(key.Zone(block));
  };
  if (!ForEachTabletOfSortKey(scan, column, note)) return std::nullopt;
  std::ranges::sort(zones, {}, [](Interval zone) { return std::pair(zone.high, zone.low); });

  KeyWindows windows;
  size_t unordered = 0;
  for (size_t block = 1; block < zones.size(); ++block) {
    const Interval zone = zones[block];
    const bool is_ordered = zone.low >= zones[block - 1].high && zone.low < zone.high;
    unordered += is_ordered ? 0 : 1;
    if (block % kWindowBlocks == 0 && is_ordered) windows.starts_.push_back(zone.low);
  }
  // A KeyPacker has no room for all integers, which one window might span.
  const bool is_cut = !windows.starts_.empty() && windows.starts_.front() > std::numeric_limits<int64_t>::min() + 1 &&
                      windows.starts_.front() < std::numeric_limits<int64_t>::max() - 1;
  return is_cut && unordered <= kMostUnorderedBlocks ? std::optional(std::move(windows)) : std::nullopt;
}

Interval KeyWindows::RangeOf(size_t window) const {
  using Limits = std::numeric_limits<int64_t>;
  return {window == 0 ? Limits::min() : starts_[window - 1],
          window == starts_.size() ? Limits::max() : starts_[window] - 1};
}

}  // namespace fulmar::sql
