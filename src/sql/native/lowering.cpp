#include "sql/native/lowering.h"

#include <duckdb/main/client_context.hpp>
#include <duckdb/main/config.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/planner_extension.hpp>

#include "sql/errors.h"
#include "sql/native/distinct_aggregates.h"
#include "sql/native/join/join_sides.h"
#include "sql/native/list_joins.h"
#include "sql/native/native_aggregate.h"
#include "sql/native/native_operators.h"
#include "sql/native/native_top_n.h"
#include "sql/native/scan_chain.h"
#include "sql/scan/table_scan.h"

namespace fulmar::sql {
namespace {

constexpr const char* kSetting = "native";

void Lower(duckdb::Optimizer& optimizer, duckdb::unique_ptr<duckdb::LogicalOperator>& operation) {
  if (TryNativeAggregate(optimizer, operation) || TryNativeTopN(optimizer.GetContext(), *operation)) return;
  MoveFilterIntoScan(*operation);
  for (auto& child : operation->children) Lower(optimizer, child);
}

bool IsEnabled(duckdb::ClientContext& context) {
  duckdb::Value enabled;
  return !context.TryGetCurrentSetting(kSetting, enabled) || enabled.ToString() != "off";
}

void PreparePlan(duckdb::PlannerExtensionInput& input, duckdb::BoundStatement& statement) {
  if (statement.plan && IsEnabled(input.context)) RemoveListJoins(input.context, statement.plan);
}

void BeforeOptimizing(duckdb::OptimizerExtensionInput& input, duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
  if (IsEnabled(input.context)) ScanForEachDistinctCall(input.optimizer, plan);
}

void LowerPlan(duckdb::OptimizerExtensionInput& input, duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
  CalledByDuckDb([&] { LowerToNative(input.optimizer, plan); });
}

// The setting is text, so that it takes and shows "on" and "off" as PostgreSQL's do.
void NormaliseSetting(duckdb::ClientContext& /*context*/, duckdb::SetScope /*scope*/, duckdb::Value& value) {
  const std::string text = duckdb::StringUtil::Lower(value.ToString());
  const bool on = text == "on" || text == "true" || text == "1";
  if (!on && text != "off" && text != "false" && text != "0") {
    ThrowForDuckDb(Error(sqlstate::kBadParameter, "{} must be on or off, not '{}'", kSetting, value.ToString()));
  }
  value = duckdb::Value(on ? "on" : "off");
}

}  // namespace

void LowerToNative(duckdb::Optimizer& optimizer, duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
  if (!IsEnabled(optimizer.GetContext())) return;
  Lower(optimizer, plan);
  ChooseBuildSides(optimizer, plan);
  UseNativeOperators(plan);
}

void RegisterNativeEngine(duckdb::DatabaseInstance& database) {
  RegisterTableScan(database);
  duckdb::DBConfig& config = duckdb::DBConfig::GetConfig(database);
  config.AddExtensionOption(kSetting, "Whether the native engine runs more than scans and their pushed filters",
                            duckdb::LogicalType::VARCHAR, duckdb::Value("on"), NormaliseSetting);
  // It narrows columns on their way into joins and aggregations, which the native ones do by themselves, and so hides
  // dictionaries from them, and a join's keys from the scans.
  config.options.disabled_optimizers.insert(duckdb::OptimizerType::COMPRESSED_MATERIALIZATION);
  duckdb::PlannerExtension::Register(config, {.post_bind_function = PreparePlan});
  duckdb::OptimizerExtension::Register(config,
                                       {.optimize_function = LowerPlan, .pre_optimize_function = BeforeOptimizing});
}

}  // namespace fulmar::sql
