#pragma once

// The header below names this table from DuckDB's private copy of fmt, whose own header ours hides. Only inline
// functions that Fulmar never calls use it.
namespace duckdb_fmt::internal::data {
extern const char digits[];  // NOLINT: DuckDB's name and type
}

#include <duckdb/main/database_manager.hpp>
