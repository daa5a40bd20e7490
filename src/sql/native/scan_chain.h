#pragma once

#include <duckdb/planner/operator/logical_get.hpp>
#include <memory>
#include <vector>

#include "engine/aggregation.h"
#include "sql/scan/expression_lowerer.h"
#include "sql/scan/scan_plan.h"

namespace fulmar::sql {

// A scan of a Fulmar table with the filters and projections above it, lowered into a copy of the scan's plan. It
// refers to the operators, and changes none of them.
class ScanChain {
 public:
  // Null unless `top` is such a chain and the native engine can apply every filter in it. With `may_unnest`, it
  // may have one UNNEST of a list column.
  static std::unique_ptr<ScanChain> Lower(duckdb::ClientContext& context, duckdb::LogicalOperator& top,
                                          bool may_unnest = false);

  // The scan alone.
  explicit ScanChain(duckdb::LogicalGet& get);

  duckdb::LogicalGet& Get() { return get_; }
  ScanPlan& Plan() { return plan_; }
  // Takes expressions over the chain's output.
  ExpressionLowerer& Lowerer() { return lowerer_; }
  // Has the filters above the UNNEST, which the plan lacks.
  const std::optional<engine::Unnest>& Unnest() const { return unnest_; }

  // Adds a predicate over the chain's output to the plan, if the native engine can apply it.
  bool AddFilter(const duckdb::Expression& predicate);

 private:
  bool AddPushedFilters(duckdb::ClientContext& context);
  bool AddOperator(duckdb::LogicalOperator& operation);
  bool AddUnnest(duckdb::LogicalOperator& operation);
  bool AddInList(duckdb::LogicalOperator& operation);
  void Define(duckdb::ColumnBinding binding, duckdb::unique_ptr<duckdb::Expression> expression);

  duckdb::LogicalGet& get_;
  ScanPlan plan_;
  ExpressionLowerer lowerer_{plan_.program};
  std::vector<duckdb::unique_ptr<duckdb::Expression>> definitions_;
  std::optional<engine::Unnest> unnest_;
};

// If the operator is a filter right above a scan, moves into the scan those of its predicates that the native engine
// can apply, so that columns are read only for the rows that pass them.
void MoveFilterIntoScan(duckdb::LogicalOperator& operation);

}  // namespace fulmar::sql
