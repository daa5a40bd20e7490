#pragma once

#include <cstdint>
#include <duckdb/common/types/vector.hpp>
#include <span>
#include <string_view>
#include <vector>

#include "sql/load/value_profile.h"

// Takes JSON records apart with DuckDB's own parser, but keeps each number's text. DuckDB's functions would pass it
// through a double. Keys are matched in any letter case. `records` is a vector of valid JSON.
namespace fulmar::sql {

void ProfileJson(const duckdb::Vector& records, const MomentReader& moments, ValueProfile& profile);

// Fills a flat vector of TextShape(type), where `type` is a struct. Throws for a record of another shape, and for a
// key that `type` has no place for.
void SplitJson(const duckdb::Vector& records, const duckdb::LogicalType& type, duckdb::Vector& texts);

enum class UnknownKeys : uint8_t { kRefuse, kIgnore };

// The same for texts that may not be JSON. Returns, for each field of `type`, the records that lack its key.
std::vector<std::vector<uint32_t>> SplitJson(std::span<const std::string_view> records, const duckdb::LogicalType& type,
                                             UnknownKeys unknown_keys, duckdb::Vector& texts);

}  // namespace fulmar::sql
