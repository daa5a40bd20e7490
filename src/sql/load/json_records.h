#pragma once

#include <duckdb/common/types/vector.hpp>

#include "sql/load/value_profile.h"

// Takes JSON records apart with DuckDB's own parser, but keeps each number's text. DuckDB's functions would pass it
// through a double. Keys are matched in any letter case. `records` is a vector of valid JSON.
namespace fulmar::sql {

void ProfileJson(const duckdb::Vector& records, const MomentReader& moments, ValueProfile& profile);

// Fills a flat vector of TextShape(type), where `type` is a struct. Throws for a record of another shape, and for a
// key that `type` has no place for.
void SplitJson(const duckdb::Vector& records, const duckdb::LogicalType& type, duckdb::Vector& texts);

}  // namespace fulmar::sql
