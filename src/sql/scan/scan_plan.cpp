#include "sql/scan/scan_plan.h"

#include <fmt/ranges.h>

#include <duckdb/main/client_context.hpp>
#include <duckdb/main/query_profiler.hpp>
#include <duckdb/parallel/task_scheduler.hpp>
#include <numeric>

#include "sql/scan/join_keys.h"

namespace fulmar::sql {
namespace {

thread_local bool scans_leave_no_mark = false;

engine::ScanOptions Complete(duckdb::ClientContext& context, const ScanPlan& plan, engine::ScanOptions options) {
  options.conditions = plan.conditions;
  options.in_any_order |= plan.in_any_order;
  options.reads_ahead = true;
  options.threads = duckdb::TaskScheduler::GetScheduler(context).NumberOfThreads();
  options.check_cancelled = [&context] { context.BlockingInterruptCheck(); };
  return options;
}

duckdb::InsertionOrderPreservingMap<std::string> Describe(duckdb::TableFunctionToStringInput& input) {
  const auto& plan = input.bind_data->Cast<ScanPlan>();
  const catalog::TableDefinition& table = plan.program.Table().Definition();
  duckdb::InsertionOrderPreservingMap<std::string> description;
  // EXPLAIN ANALYZE calls every such operator a table scan.
  description["Function"] = duckdb::StringUtil::Upper(input.table_function.GetName().GetIdentifierName());
  description["Table"] = table.schema + "." + table.name;
  for (const auto& [heading, lines] : plan.description) description[heading] = fmt::to_string(fmt::join(lines, "\n"));
  return description;
}

double Progress(duckdb::ClientContext& /*context*/, const duckdb::FunctionData* /*bind_data*/,
                const duckdb::GlobalTableFunctionState* state) {
  return 100 * state->Cast<ScanExecution>().Scan().Progress();
}

// DuckDB keeps the report of the thread that leaves its pipeline last, which may have finished the scan first. So only
// one that knows the totals reports.
void ReportCounts(duckdb::TableFunctionGetMetricsInput& input) {
  const auto& execution = input.global_state->Cast<ScanExecution>();
  if (!execution.FinishThread()) return input.operator_metrics.SetExtraInfo({});
  const engine::ScanCounts counts = execution.Scan().Counts();
  auto info = input.operator_metrics.GetExtraInfo();
  info["Tablets Read"] = std::to_string(counts.tablets_read);
  info["Tablets Pruned"] = std::to_string(counts.tablets_pruned_by_metadata + counts.tablets_pruned_by_bloom_filter);
  if (counts.tablets_pruned_by_bloom_filter > 0) {
    info["By Bloom Filter"] = std::to_string(counts.tablets_pruned_by_bloom_filter);
  }
  std::vector<std::string> indexes;
  indexes.reserve(counts.tablets_by_index.size());
  for (const auto& [name, tablets] : counts.tablets_by_index) {
    indexes.push_back(fmt::format("{} in {} tablet{}", name, tablets, tablets == 1 ? "" : "s"));
  }
  if (!indexes.empty()) info["Inverted Indexes"] = fmt::to_string(fmt::join(indexes, "\n"));
  info["Rows Read"] = std::to_string(counts.rows_read);
  info["Rows Pruned"] = std::to_string(counts.rows_pruned);
  input.operator_metrics.SetExtraInfo(std::move(info));
}

}  // namespace

ScanPlan* ScanPlan::Of(duckdb::LogicalOperator& operation) {
  if (operation.type != duckdb::LogicalOperatorType::LOGICAL_GET) return nullptr;
  auto& get = operation.Cast<duckdb::LogicalGet>();
  return get.function.GetName() == kTableScanName ? &get.bind_data->Cast<ScanPlan>() : nullptr;
}

bool ScanPlan::Equals(const duckdb::FunctionData& other) const {
  const auto& plan = other.Cast<ScanPlan>();
  return &program.Table() == &plan.program.Table() && description.empty() && plan.description.empty();
}

bool ScanPlan::SupportStatementCache() const { return scans_leave_no_mark; }

ScansLeaveNoMark::ScansLeaveNoMark() { scans_leave_no_mark = true; }
ScansLeaveNoMark::~ScansLeaveNoMark() { scans_leave_no_mark = false; }

ScanExecution::ScanExecution(duckdb::ClientContext& context, ScanPlan plan, engine::ScanOptions options)
    : plan_(WithJoinKeys(context, std::move(plan))),
      scan_(plan_.program, plan_.program.And(plan_.filters), Complete(context, plan_, std::move(options))) {}

void AddScanReporting(duckdb::BaseTableFunction& function) {
  function.to_string = Describe;
  function.table_scan_progress = Progress;
  function.get_metrics = ReportCounts;
}

duckdb::TableFunction NativeFunction(const char* name, duckdb::table_function_t read,
                                     duckdb::table_function_init_global_t start,
                                     duckdb::table_function_init_local_t start_thread) {
  duckdb::TableFunction function(name, {}, read, nullptr, start, start_thread);
  function.projection_pushdown = true;
  function.filter_prune = true;
  function.verify_serialization = false;
  function.order_preservation_type = duckdb::OrderPreservationType::NO_ORDER;
  AddScanReporting(function);
  return function;
}

duckdb::virtual_column_map_t VirtualColumns() {
  return {{duckdb::COLUMN_IDENTIFIER_ROW_ID, duckdb::TableColumn("rowid", duckdb::LogicalType::BIGINT)},
          {duckdb::COLUMN_IDENTIFIER_EMPTY, duckdb::TableColumn("", duckdb::LogicalType::BOOLEAN)}};
}

std::vector<size_t> OutputColumns(const duckdb::TableFunctionInitInput& input) {
  if (!input.projection_ids.empty()) return {input.projection_ids.begin(), input.projection_ids.end()};
  std::vector<size_t> all(input.column_ids.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace fulmar::sql
