#pragma once

#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <vector>

#include "sql/rollups/expressions.h"

namespace fulmar::sql {
struct ScanPlan;
}

namespace fulmar::sql::rollups {

// The way from an aggregate's child down to the scan of a table that has rollups. It leads through filters,
// projections, and joins that treat each of the table's rows by itself and never put NULLs in its place.
using Path = std::vector<OperatorPointer*>;

std::vector<Path> PathsToRollups(duckdb::LogicalAggregate& aggregate);
const ScanPlan& ScanAtEnd(const Path& path);

// An aggregate and one of its paths, with the projections written out, so that the table's columns are those of
// Source::kTable. Other tables' keep their bindings.
struct AggregateQuery {
  // Changes nothing in the plan. Throws a Mismatch if no rollup could stand for the table.
  static AggregateQuery Of(duckdb::ClientContext& context, const duckdb::LogicalAggregate& aggregate, const Path& path);

  Expressions groups;
  Expressions calls;
  // The conjuncts that read no other table, innermost first.
  Expressions filters;
  // For each operator of the path: a filter's other conjuncts, or all of a join's expressions.
  std::vector<Expressions> kept;
  bool has_join = false;
};

}  // namespace fulmar::sql::rollups
