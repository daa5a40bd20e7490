#pragma once

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <optional>
#include <vector>

#include "engine/aggregation.h"
#include "sql/scan/expression_lowerer.h"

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

  // An integer in its stored form, or the bits of a real. Nothing for NULL.
  std::optional<format::Int128> Result(const engine::Aggregation& groups, size_t group) const;

  Form form = Form::kState;
  size_t value = 0;
  // The measure that counts its inputs. With none of those the result is NULL, unless it is a count.
  std::optional<size_t> count;
  // Of the argument of an integer average.
  duckdb::LogicalType argument_type;
};

// A GROUP BY for the native engine. Each method takes the lowerer's own program, and returns false, leaving the whole
// of no use, if the engine can't give exactly DuckDB's result.
struct LoweredAggregation {
  bool AddKey(engine::Program& program, ExpressionLowerer& lowerer, const duckdb::Expression& key);
  bool AddAggregate(engine::Program& program, ExpressionLowerer& lowerer, const duckdb::BoundAggregateExpression& call);

  engine::AggregationPlan plan;
  std::vector<KeyOutput> keys;
  std::vector<AggregateOutput> aggregates;
};

// Whether it groups by all of its keys at once, unlike ROLLUP and its kin.
bool HasOneGroupingSet(const duckdb::LogicalAggregate& aggregate);
// Whether it has one set of keys, and not too many.
bool HasPlainGroups(const duckdb::LogicalAggregate& aggregate);
// Whether it has at most so many arguments, and neither DISTINCT nor ORDER BY.
bool IsPlainCall(const duckdb::BoundAggregateExpression& call, size_t most_arguments = 1);

// The mean of integers or decimals of `type`, in the same steps as DuckDB, so that it rounds alike.
double IntegerAverage(format::Int128 sum, format::Int128 count, const duckdb::LogicalType& type);

}  // namespace fulmar::sql
