#pragma once

#include <string_view>

#include "sql/errors.h"

namespace fulmar::sql {

// Throws the DuckDB exception for SQL that is valid, but that Fulmar's tables lack.
[[noreturn]] inline void ThrowUnsupported(std::string_view feature) {
  ThrowForDuckDb(Error(sqlstate::kUnsupported, "Fulmar does not support {}", feature));
}

}  // namespace fulmar::sql
