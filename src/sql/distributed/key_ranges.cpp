#include "sql/distributed/key_ranges.h"

#include "catalog/stored_tablets.h"

namespace fulmar::sql::distributed {
namespace {

// Every server reads the buffer, and several read a tablet that overlaps others.
constexpr double kMostSharedRows = 0.1;

struct Span {
  int64_t least = 0;
  int64_t greatest = 0;
  catalog::TabletPosition tablet = 0;
};

// In the order in which they end.
std::vector<Span> SpansOf(const catalog::TableSnapshot& table) {
  const catalog::ColumnDefinition& column = *table.Definition().FindColumn(table.Definition().sorted_by.front());
  std::vector<Span> spans;
  for (catalog::TabletPosition tablet = 0; tablet < table.StoredTabletCount(); ++tablet) {
    const catalog::Zone zone = table.Stored()->ColumnZone(tablet, column);
    if (!zone.has_values || !zone.has_bounds) continue;
    spans.push_back({std::get<int64_t>(zone.minimum), std::get<int64_t>(zone.maximum), tablet});
  }
  std::ranges::sort(spans, {}, [](const Span& span) { return std::pair(span.greatest, span.least); });
  return spans;
}

}  // namespace

std::shared_ptr<const KeyRanges> KeyRanges::Of(const catalog::TableSnapshot& table,
                                               const cluster::Placement& placement) {
  const std::vector<Span> spans = SpansOf(table);
  KeyRanges ranges{.table = table.Definition().id, .rows = table.Rows()};
  uint64_t shared_rows = table.BufferEnd() - table.BufferStart();
  for (const Span& span : spans) {
    const bool is_first = ranges.ends.empty();
    if (!is_first && span.least < ranges.ends.back()) shared_rows += table.TabletRows(span.tablet);
    if (is_first || span.greatest > ranges.ends.back()) {
      ranges.ends.push_back(span.greatest);
      ranges.owners.push_back(placement.Of(cluster::PlacementKey(table, span.tablet, std::nullopt)));
    }
    ranges.workload[ranges.owners.back()] += table.TabletRows(span.tablet);
  }
  // With few values for its tablets, one server would read many of the others'.
  const bool is_even = !spans.empty() && 2 * ranges.ends.size() > spans.size();
  if (!is_even || static_cast<double>(shared_rows) > kMostSharedRows * static_cast<double>(ranges.rows)) return nullptr;
  ranges.ends.pop_back();
  return std::make_shared<const KeyRanges>(std::move(ranges));
}

format::ValueSet KeyRanges::ValuesOf(uint32_t primary, std::optional<uint32_t> secondary) const {
  format::ValueSet values;
  for (size_t range = 0; range < owners.size(); ++range) {
    if (owners[range].primary != primary || owners[range].secondary != secondary.value_or(owners[range].secondary))
      continue;
    values.accepts_null |= range == 0;
    const format::Key low = range == 0 ? std::numeric_limits<int64_t>::min() : ends[range - 1] + 1;
    if (values.ranges.empty() || values.ranges.back().high != low) values.ranges.push_back({low});
    values.ranges.back().high = range < ends.size() ? std::optional<format::Key>(ends[range] + 1) : std::nullopt;
  }
  return values;
}

}  // namespace fulmar::sql::distributed
