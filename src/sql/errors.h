#pragma once

#include <duckdb/common/error_data.hpp>
#include <utility>

#include "base/error.h"

namespace fulmar::sql {

// Throws the DuckDB exception that carries `error`, with its SQLSTATE, through a query.
[[noreturn]] void ThrowForDuckDb(const Error& error);

// The Error that `error` carries, or else one with the SQLSTATE that PostgreSQL gives such a fault.
Error FromDuckDb(const duckdb::ErrorData& error);

// Wraps the body of each function that DuckDB calls and that can throw an Error.
template <typename Body>
decltype(auto) CalledByDuckDb(Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    ThrowForDuckDb(error);
  }
}

}  // namespace fulmar::sql
