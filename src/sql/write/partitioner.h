#pragma once

#include <duckdb/main/database.hpp>

#include "table/rewrite.h"

namespace fulmar::sql {

// Computes partition keys for flushes and compactions. `database` must outlive the calls.
table::Partitioner MakePartitioner(duckdb::DatabaseInstance& database);

}  // namespace fulmar::sql
