#pragma once

#include <duckdb/planner/binder.hpp>

#include "sql/virtual_tables/router.h"

namespace fulmar::sql::virtual_tables {

// Puts the tables of a route in the place of a mention in `plan`, which `binder` made against `snapshot`.
void Rewrite(duckdb::Binder& binder, const catalog::Snapshot& snapshot, const Router& router, const Route& route,
             Mention mention, OperatorPointer& plan);

}  // namespace fulmar::sql::virtual_tables
