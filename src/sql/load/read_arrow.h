#pragma once

#include <duckdb/function/table_function.hpp>

#include "sql/load/load_functions.h"

namespace fulmar::sql {

using OpenerFinder = ArrowOpener (*)(duckdb::ClientContext& context);

// The table function read_arrow(path): DuckDB's scan of Arrow data, over the stream that the session's opener gives.
duckdb::TableFunction ReadArrowFunction(OpenerFinder find);

}  // namespace fulmar::sql
