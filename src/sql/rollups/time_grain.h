#pragma once

#include <cstdint>
#include <optional>

#include "sql/rollups/expressions.h"

namespace fulmar::sql::rollups {

// A way to cut time into buckets, as time_bucket does. One of the two is zero.
struct Grain {
  // Whether each of its buckets lies within one of the other's.
  bool Refines(Grain coarser) const;

  int64_t microseconds = 0;
  int32_t months = 0;
};

// A call whose value is the same throughout each bucket of its argument.
struct TimeFunction {
  // Nothing for any other expression. `is_utc` is about the session that bound it.
  static std::optional<TimeFunction> Of(const duckdb::Expression& expression, bool is_utc);

  // The position of that argument, which is a DATE, a TIMESTAMP or a TIMESTAMPTZ.
  size_t argument = 0;
  Grain grain;
  // Whether the value is the start of the bucket.
  bool gives_start = false;
  // Whether the buckets are those of a time zone other than UTC.
  bool is_local = false;
};

// A comparison of a moment with a value that is the same in every row.
struct TimeBound {
  // Nothing for any other predicate. It borrows from the predicate.
  static std::optional<TimeBound> Of(const duckdb::Expression& predicate, bool is_utc);

  bool IsLower() const;
  // Where the buckets that lie wholly within the bound begin, or end, as a value of `type`.
  ExpressionPointer WholeBuckets(duckdb::ClientContext& context, Grain grain, const duckdb::LogicalType& type) const;

  const duckdb::Expression* moment = nullptr;
  duckdb::ExpressionType comparison = duckdb::ExpressionType::INVALID;
  const duckdb::Expression* value = nullptr;
};

}  // namespace fulmar::sql::rollups
