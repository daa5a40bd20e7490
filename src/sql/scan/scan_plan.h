#pragma once

#include <atomic>
#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/function/table_function.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/scan.h"

// What the plain scan and the native operators share.
namespace fulmar::sql {

inline constexpr const char* kTableScanName = "tablet_scan";
inline constexpr const char* kJoinKeysHeading = "Join Keys";

struct RollupScan;

// The keys of a join's build side.
struct WantedKeys {
  // Null if they are not integers of one word.
  std::shared_ptr<const engine::KeyFilter> integers;
  // Otherwise all of them, or the two ends of their range in either order.
  std::vector<duckdb::Value> values;
  bool is_range = false;
};

// Where a join leaves them for the scans below it. Null until then, or if they are of no use.
using JoinKeys = std::atomic<std::shared_ptr<const WantedKeys>>;

// A value that a scan gives, and that a join above wants only if it is one of its keys. If it is no integer, it is a
// column.
struct JoinedValue {
  engine::NodeId value = 0;
  std::shared_ptr<const JoinKeys> keys;
};

// Their bind data. It holds a snapshot and facts proved from its statistics, so it serves one execution only.
struct ScanPlan : duckdb::TableFunctionData {
  ScanPlan(duckdb::TableCatalogEntry& entry, std::shared_ptr<const catalog::TableSnapshot> snapshot)
      : table(entry), program(std::move(snapshot)) {}

  // Null unless the operator is a plain scan of a Fulmar table.
  static ScanPlan* Of(duckdb::LogicalOperator& operation);

  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override { return duckdb::make_uniq<ScanPlan>(*this); }
  bool Equals(const duckdb::FunctionData& other) const override;
  bool SupportStatementCache() const override;

  duckdb::TableCatalogEntry& table;
  engine::Program program;
  // Null unless it is one of the scans that together stand for a table which has a rollup.
  std::shared_ptr<const RollupScan> rollup;
  // What lowering moved into the scan from the operators above it.
  std::vector<engine::NodeId> filters;
  std::vector<catalog::Condition> conditions;
  std::vector<JoinedValue> joined;
  // What the operators above allow.
  bool in_any_order = false;
  bool keeps_large_dictionaries = false;
  // Set if it gives one column, to an operator that a value's second row tells nothing.
  bool may_drop_repeats = false;
  // How EXPLAIN shows that: lines under headings.
  std::map<std::string, std::vector<std::string>> description;
};

// While one exists, the scans that its thread binds don't mark their statement as one to be bound anew each time, so
// that the mark shows other causes. It is for plans that are read, and never run.
class ScansLeaveNoMark {
 public:
  ScansLeaveNoMark();
  ScansLeaveNoMark(const ScansLeaveNoMark&) = delete;
  ScansLeaveNoMark& operator=(const ScansLeaveNoMark&) = delete;
  ~ScansLeaveNoMark();
};

// Their global state: one execution of a plan.
class ScanExecution : public duckdb::GlobalTableFunctionState {
 public:
  // Takes a plan to which the execution may have added filters. `options` gets its threads and cancellation here.
  ScanExecution(duckdb::ClientContext& context, ScanPlan plan, engine::ScanOptions options);

  const ScanPlan& Plan() const { return plan_; }
  engine::Scan& Scan() { return scan_; }
  const engine::Scan& Scan() const { return scan_; }
  duckdb::idx_t MaxThreads() const override { return std::max<uint64_t>(scan_.MorselCount(), 1); }

  void StartThread() { ++running_threads_; }
  // Whether no other is running.
  bool FinishThread() const { return --running_threads_ == 0; }

 private:
  ScanPlan plan_;
  engine::Scan scan_;
  mutable std::atomic<size_t> running_threads_ = 0;
};

// Sets the callbacks with which a function shows its plan, its progress and what it pruned and read. Each of its
// threads must call ScanExecution::StartThread.
void AddScanReporting(duckdb::BaseTableFunction& function);

// A function for a native operator, which reports like a scan and gives its rows in no order.
duckdb::TableFunction NativeFunction(const char* name, duckdb::table_function_t read,
                                     duckdb::table_function_init_global_t start,
                                     duckdb::table_function_init_local_t start_thread);

// `rowid`, and the placeholder that DuckDB scans when it needs no column.
duckdb::virtual_column_map_t VirtualColumns();

// The positions, among a scan's columns, of those that it outputs.
std::vector<size_t> OutputColumns(const duckdb::TableFunctionInitInput& input);

}  // namespace fulmar::sql
