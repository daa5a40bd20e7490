#pragma once

#include <duckdb/common/types/vector.hpp>

#include "sql/load/moment_text.h"
#include "sql/load/spelling.h"

namespace fulmar::sql {

// The type with the same lists, maps and structs, and text in place of every other value.
duckdb::LogicalType TextShape(const duckdb::LogicalType& type);

struct RespellRules {
  const MomentReader& moments;
  Spelling spelling;
  // Whether the user named the type, and so accepts that 007 becomes 7 and that a double rounds.
  bool type_is_chosen = false;
  // Whether an error goes on to name the flag of `fulmar load` that would help.
  bool suggests_flags = true;
};

// Rewrites a flat vector of TextShape(target) as SQL spells values, so that a cast to `target` changes none of them.
// Blanks become NULL, except as text. Throws for a value that is ambiguous, or that `target` can't hold exactly.
void Respell(duckdb::Vector& texts, const duckdb::LogicalType& target, const RespellRules& rules);

}  // namespace fulmar::sql
