#pragma once

#include <duckdb/main/database.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sql/virtual_tables/router.h"

namespace fulmar::sql::virtual_tables {

// From then on, DuckDB's optimizer routes each plan first. Call it before any pass that should see the real tables is
// registered.
void RegisterRouting(duckdb::DatabaseInstance& database);

// Given the operands of a mention, which depend on no row, it returns a route from the router.
using Chooser = std::function<Route(std::shared_ptr<const Router> router, std::span<const ExpressionPointer> operands)>;

// Replaces each virtual table in a plan that the optimizer's binder made against `snapshot`.
void RoutePlan(duckdb::Optimizer& optimizer, const catalog::Snapshot& snapshot, const Chooser& choose,
               OperatorPointer& plan);

// Lines that say what was chosen and why, for the EXPLAIN that was last planned in the context.
std::vector<std::string> TakeExplanation(duckdb::ClientContext& context);

}  // namespace fulmar::sql::virtual_tables
