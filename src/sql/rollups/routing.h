#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sql/rollups/match.h"

// Makes aggregates read rollups in place of their tables. See docs/rollups.md.
namespace fulmar::sql::rollups {

// Gives the database the setting `rollups`, and the pass that routes DuckDB's plans before they are optimised.
void RegisterRouting(duckdb::DatabaseInstance& database);

// Routes a bound plan that is to be cached, and so must suit later snapshots and other values of its parameters, but
// for those that it asks `pin` for. Returns the rollups that the plan now reads.
std::vector<std::shared_ptr<Rollup>> RouteCachedPlan(duckdb::Binder& binder, OperatorPointer& plan,
                                                     const ParameterPinner& pin);

// Lines that say which rollups the session's last EXPLAIN chose, and why.
std::vector<std::string> TakeRoutingNotes(duckdb::ClientContext& context);

}  // namespace fulmar::sql::rollups
