#pragma once

#include <duckdb/function/table_function.hpp>

#include "sql/native/aggregate_lowering.h"
#include "sql/scan/scan_plan.h"

namespace fulmar::sql {

struct AggregateScanPlan final : ScanPlan {
  explicit AggregateScanPlan(const ScanPlan& scan) : ScanPlan(scan) {}
  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override { return duckdb::make_uniq<AggregateScanPlan>(*this); }

  LoweredAggregation aggregation;
};

// Runs an AggregateScanPlan. Its columns are the keys, then the aggregates.
duckdb::TableFunction AggregateFunction();

}  // namespace fulmar::sql
