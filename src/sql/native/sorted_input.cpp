#include "sql/native/sorted_input.h"

#include <duckdb/execution/operator/projection/physical_projection.hpp>

#include "sql/native/scanned_column.h"
#include "sql/native/vector_words.h"

namespace fulmar::sql {
namespace {

using format::Interval;

// With fewer, a table of all the groups stays in the cache.
constexpr uint64_t kLeastValues = 1 << 14;
// A scan that is expected to give less than this part of its table may not need most tablets.
constexpr uint64_t kLeastShare = 8;

std::optional<Interval> OfTablets(const duckdb::PhysicalTableScan& scan, size_t column) {
  Interval scattered;
  std::vector<Interval> sorted;
  ForEachTabletOfSortKey(scan, column, [&](const format::ColumnReader& key, bool is_sorted) {
    is_sorted ? sorted.push_back(key.Range()) : scattered.Include(key.Range());
  });
  std::ranges::sort(sorted, {}, [](Interval range) { return std::pair(range.low, range.high); });
  Interval all;
  for (const Interval range : sorted) {
    if (range.low < all.high) scattered.Include({range.low, std::min(range.high, all.high)});
    all.Include(range);
  }
  if (all.Empty()) return std::nullopt;
  const bool is_small =
      scattered.Empty() || format::Distance(scattered.low, scattered.high) < format::Distance(all.low, all.high) / 2;
  return is_small ? std::optional(scattered) : std::nullopt;
}

}  // namespace

bool ForEachTabletOfSortKey(const duckdb::PhysicalTableScan& scan, size_t column,
                            const std::function<void(const format::ColumnReader&, bool is_sorted)>& visit) {
  ScanPlan* plan = PlanOf(scan);
  const std::optional<size_t> position = plan != nullptr && !plan->rollup ? PositionOf(scan, column) : std::nullopt;
  if (!position || !IsStoredAsInteger(scan.types[column])) return false;

  const catalog::TableSnapshot& table = plan->program.Table();
  const catalog::TableDefinition& definition = table.Definition();
  const catalog::ColumnDefinition& key = definition.columns[*position];
  if (definition.sorted_by.empty() || definition.sorted_by[0] != key.id) return false;
  const catalog::ColumnStatistics statistics = table.Statistics(key.id);
  if (statistics.has_nulls || statistics.distinct_estimate < kLeastValues) return false;

  for (const catalog::TabletPosition place :
       table.Prune(engine::ColumnConditions(plan->program, plan->program.And(plan->filters)))) {
    const auto tablet = table.Open(place);
    visit(tablet->Column(key.id, key.backfill),
          table.Segment(place) == nullptr && !tablet->SortKey().empty() && tablet->SortKey()[0] == key.id);
  }
  return true;
}

std::optional<Interval> ScatteredValues(const duckdb::PhysicalOperator& operation, size_t column) {
  // Not through a filter, which may put rows from far apart in one chunk.
  if (operation.type == duckdb::PhysicalOperatorType::PROJECTION) {
    const auto input = InputColumnOf(*operation.Cast<duckdb::PhysicalProjection>().select_list[column]);
    return input ? ScatteredValues(operation.children[0], *input) : std::nullopt;
  }
  if (operation.type != duckdb::PhysicalOperatorType::TABLE_SCAN) return std::nullopt;
  const auto& scan = operation.Cast<duckdb::PhysicalTableScan>();
  const ScanPlan* plan = PlanOf(scan);
  if (plan == nullptr || scan.estimated_cardinality < plan->program.Table().Rows() / kLeastShare) return std::nullopt;
  return OfTablets(scan, column);
}

}  // namespace fulmar::sql
