#pragma once

#include "base/error.h"

namespace fulmar::sql {

// Whether an error is about the values that were given, so that the same values would meet it again. These are
// SQL's classes of cardinality, data and constraint violations.
inline bool IsFaultOfRecord(const Error& error) {
  const SqlState kind = error.State().substr(0, 2);
  return kind == "21" || kind == "22" || kind == "23";
}

}  // namespace fulmar::sql
