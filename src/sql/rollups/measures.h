#pragma once

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>

#include "sql/rollups/expressions.h"

// A measure is an aggregate whose results for parts of the rows can be merged: a count, a sum, an extreme, or the state
// of a sketch. Rollups store measures, and the aggregates of a query are put together from them.
namespace fulmar::sql::rollups {

using Call = duckdb::BoundAggregateExpression;

// Those that the call's result follows from. None if it can't be merged.
Expressions MeasuresOf(duckdb::ClientContext& context, const Call& call);
// That result, from the merged values of those measures.
ExpressionPointer ResultOf(duckdb::ClientContext& context, const Call& call, Expressions merged);

// Whether the values of either can stand for the other's.
bool IsSameMeasure(const Call& one, const Call& other);
// The type of its column in a rollup. For a sum, this is one that the native engine adds up, and may not hold a value.
duckdb::LogicalType StoredType(const Call& measure);
// The aggregate that merges values of the measure, which may have their stored type. `filter` may be null.
ExpressionPointer Merge(duckdb::ClientContext& context, const Call& measure, ExpressionPointer values,
                        ExpressionPointer filter = nullptr);

bool IsCount(const Call& call);
// Whether it gives the same result however often a row is repeated.
bool IgnoresRepeats(const Call& call);

// A built-in aggregate, which no macro can hide.
ExpressionPointer MakeCall(duckdb::ClientContext& context, const duckdb::Identifier& name, Expressions arguments,
                           ExpressionPointer filter = nullptr);

}  // namespace fulmar::sql::rollups
