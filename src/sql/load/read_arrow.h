#pragma once

#include <duckdb/function/table_function.hpp>

#include "sql/load/load_functions.h"

namespace fulmar::sql {

// The table function read_arrow(path): DuckDB's scan of Arrow data, over the stream that `open` gives.
duckdb::TableFunction ReadArrowFunction(ArrowOpener open);

}  // namespace fulmar::sql
