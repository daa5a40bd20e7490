#pragma once

#include <duckdb/function/table_function.hpp>
#include <vector>

#include "engine/aggregation.h"
#include "sql/scan/scan_plan.h"

namespace fulmar::sql {

// A key as the query has it: the engine's key times `factor`, plus `offset`. Grouping before that last step keeps the
// keys of time buckets small and dense.
struct KeyOutput {
  int64_t factor = 1;
  int64_t offset = 0;
};

// How an aggregate's result follows from measures.
struct AggregateOutput {
  enum class Form : uint8_t { kState, kRealOrder, kIntegerAverage, kRealAverage };

  Form form = Form::kState;
  size_t value = 0;
  // The measure that counts its inputs. With none of those the result is NULL, unless it is a count.
  std::optional<size_t> count;
  // Of the argument of an integer average.
  duckdb::LogicalType argument_type;
};

struct AggregateScanPlan final : ScanPlan {
  explicit AggregateScanPlan(const ScanPlan& scan) : ScanPlan(scan) {}
  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override { return duckdb::make_uniq<AggregateScanPlan>(*this); }

  engine::AggregationPlan aggregation;
  std::vector<KeyOutput> keys;
  std::vector<AggregateOutput> aggregates;
};

// Runs an AggregateScanPlan. Its columns are the keys, then the aggregates.
duckdb::TableFunction AggregateFunction();

}  // namespace fulmar::sql
