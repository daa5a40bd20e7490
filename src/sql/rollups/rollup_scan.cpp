#include "sql/rollups/rollup_scan.h"

#include <duckdb/main/client_context_state.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_filter.hpp>

#include "sql/scan/scan_plan.h"
#include "sql/scan/table_scan.h"

namespace fulmar::sql {
namespace {

struct LiveScans final : duckdb::ClientContextState {
  static LiveScans& Of(duckdb::ClientContext& context) {
    return *context.registered_state->GetOrCreate<LiveScans>("fulmar_rollup_scans");
  }

  std::vector<std::weak_ptr<const RollupScan>> scans;
};

duckdb::unique_ptr<duckdb::LogicalGet> PlanScan(duckdb::Binder& binder, RollupScan given) {
  const auto scan = std::make_shared<const RollupScan>(std::move(given));
  auto& live = LiveScans::Of(binder.context).scans;
  std::erase_if(live, [](const auto& each) { return each.expired(); });
  live.push_back(scan);

  duckdb::unique_ptr<duckdb::FunctionData> unused;
  const duckdb::TableFunction function = BindTableScan(*scan->entry, scan->rows, unused);
  const duckdb::ColumnList& columns = scan->entry->GetColumns();
  return duckdb::make_uniq<duckdb::LogicalGet>(
      binder.GenerateTableIndex(), duckdb::BoundTableFunction(function), PlanOf(scan), columns.GetColumnTypes(),
      duckdb::StringsToIdentifiers(columns.GetColumnNames()), VirtualColumns());
}

}  // namespace

std::shared_ptr<const RollupScan> RollupScan::At(duckdb::ClientContext& context, uint64_t address) {
  for (const auto& each : LiveScans::Of(context).scans) {
    if (auto scan = each.lock(); scan && scan->Address() == address) return scan;
  }
  throw duckdb::SerializationException("a scan of a materialized view can't outlive its statement");
}

duckdb::unique_ptr<duckdb::FunctionData> PlanOf(std::shared_ptr<const RollupScan> scan) {
  auto plan = duckdb::make_uniq<ScanPlan>(*scan->entry, scan->rows);
  plan->description[scan->portion == table::Portion::kGroups ? "Table" : "Only"] = {scan->label};
  plan->rollup = std::move(scan);
  return plan;
}

namespace rollups {

OperatorPointer PlanGrouping(duckdb::Binder& binder, RollupScan scan, Grouping grouping) {
  const Source source = scan.portion == table::Portion::kGroups ? Source::kRollup : Source::kTable;
  const catalog::TableDefinition& definition = scan.rows->Definition();
  duckdb::unique_ptr<duckdb::LogicalGet> get = PlanScan(binder, std::move(scan));
  // The id of a rollup's column is its position.
  const auto bind = [&](size_t column) {
    const size_t position = definition.PositionOf(static_cast<format::ColumnId>(column));
    const duckdb::ProjectionIndex known = get->TryGetProjectionIndex(position);
    return duckdb::ColumnBinding(get->table_index, known.IsValid() ? known : get->AddColumnId(position));
  };
  for (Expressions* expressions : {&grouping.filters, &grouping.keys, &grouping.calls}) {
    for (const ExpressionPointer& expression : *expressions) Rebind(source, *expression, bind);
  }

  OperatorPointer rows = std::move(get);
  if (!grouping.filters.empty()) {
    auto filter = duckdb::make_uniq<duckdb::LogicalFilter>();
    filter->expressions = std::move(grouping.filters);
    filter->AddChild(std::move(rows));
    rows = std::move(filter);
  }
  const duckdb::TableIndex key_index = binder.GenerateTableIndex();
  auto aggregate =
      duckdb::make_uniq<duckdb::LogicalAggregate>(key_index, binder.GenerateTableIndex(), std::move(grouping.calls));
  aggregate->groups = std::move(grouping.keys);
  if (!aggregate->groups.empty()) aggregate->grouping_sets.emplace_back();
  for (size_t key = 0; key < aggregate->groups.size(); ++key) aggregate->grouping_sets.front().emplace(key);
  aggregate->AddChild(std::move(rows));
  return aggregate;
}

}  // namespace rollups
}  // namespace fulmar::sql
