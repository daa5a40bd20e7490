#pragma once

#include <duckdb/planner/expression/bound_parameter_expression.hpp>
#include <functional>
#include <optional>
#include <vector>

#include "catalog/table_definition.h"
#include "sql/rollups/aggregate_query.h"
#include "sql/rollups/rollup_scan.h"
#include "sql/rollups/shape.h"

namespace fulmar::sql::rollups {

// Gives the value that a parameter has in this execution, if it can. The plan then suits only that value.
using ParameterPinner = std::function<std::optional<duckdb::Value>(const duckdb::BoundParameterExpression&)>;

// How a rollup answers a query. The rollup's groups and the rows that they don't stand for are each filtered, and
// grouped by the same keys into the same partial results. Together they take the table's place.
struct Match {
  // Throws a Mismatch unless the answer is sure to be the same. `pin` may be empty.
  static Match Of(duckdb::ClientContext& context, const AggregateQuery& query, const catalog::TableDefinition& table,
                  const Shape& shape, const ParameterPinner& pin);

  Grouping of_groups;
  Grouping of_rows;
  // A bound on time may cut a bucket, whose group is then left out. This holds of the rows in those, or is null.
  ExpressionPointer cut_buckets;

  // As in the query, but they read Source::kKey and Source::kPartial in place of the table.
  Expressions groups;
  Expressions calls;
  std::vector<Expressions> kept;
  // For each call of the query, how many of those it has become, and whether they are its merged measures.
  std::vector<std::pair<size_t, bool>> shares;
};

}  // namespace fulmar::sql::rollups
