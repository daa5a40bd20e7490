#pragma once

#include <cstdint>
#include <duckdb/common/types.hpp>
#include <limits>
#include <span>

#include "format/column.h"
#include "sql/value.h"

namespace fulmar::sql {

// Stores the commonest values in a few nanoseconds each, where a cast in DuckDB takes about a microsecond.
class DirectCopy {
 public:
  // One that takes no value.
  DirectCopy() = default;
  // For values of `source` that are cast to each of `targets` in turn.
  DirectCopy(TypeId source, std::span<const duckdb::LogicalType> targets, bool is_zone_utc);

  // Returns false, having appended nothing, unless it is sure of what the casts give.
  bool Append(const Value& value, format::Column& target) const;

 private:
  enum class Kind : uint8_t { kNone, kInteger, kIntegerFromText, kDouble, kText, kBoolean, kInstant };

  bool NarrowToIntegers(std::span<const duckdb::LogicalType> targets);
  bool AppendInteger(int64_t value, format::Column& target) const;

  Kind kind_ = Kind::kNone;
  int64_t lowest_ = std::numeric_limits<int64_t>::min();
  int64_t highest_ = std::numeric_limits<int64_t>::max();
};

}  // namespace fulmar::sql
