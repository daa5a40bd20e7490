#include "sql/rules/rule_time.h"

#include <algorithm>
#include <duckdb/common/string_util.hpp>
#include <duckdb/common/types/date.hpp>
#include <duckdb/common/types/timestamp.hpp>
#include <duckdb/common/types/value.hpp>

#include "base/error.h"
#include "format/block.h"

namespace fulmar::sql {
namespace {

using duckdb::Date;
using duckdb::Interval;
using duckdb::LogicalTypeId;
using format::Int128;

// time_bucket counts from Monday, 3 January 2000, or in months from the first of that month.
constexpr int64_t kBucketOrigin = 10959 * Interval::MICROS_PER_DAY;
constexpr int32_t kBucketOriginYear = 2000;
constexpr int64_t kWidestBucket = int64_t{10} * Interval::MONTHS_PER_YEAR * Interval::MICROS_PER_MONTH;

Int128 FloorDivide(Int128 number, int64_t divisor) { return number / divisor - (number % divisor < 0 ? 1 : 0); }

int64_t Saturate(Int128 number) {
  return static_cast<int64_t>(std::clamp<Int128>(number, kBeforeAllTime, std::numeric_limits<int64_t>::max()));
}

// Zero for a type that holds no moment.
int64_t NanosecondsPerKey(const duckdb::LogicalType& type) {
  switch (type.id()) {
    case LogicalTypeId::DATE:
      return Interval::NANOS_PER_DAY;
    case LogicalTypeId::TIMESTAMP_SEC:
      return Interval::NANOS_PER_SEC;
    case LogicalTypeId::TIMESTAMP_MS:
      return Interval::NANOS_PER_MSEC;
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_TZ:
      return Interval::NANOS_PER_MICRO;
    case LogicalTypeId::TIMESTAMP_NS:
      return 1;
    default:
      return 0;
  }
}

// The start of the bucket that is `later` buckets after that of the moment.
int64_t BucketEdge(int64_t moment, duckdb::interval_t width, int later) {
  if (width.months == 0) {
    const int64_t length = RoughMicroseconds(width);
    return Saturate((FloorDivide(Int128{moment} - kBucketOrigin, length) + later) * length + kBucketOrigin);
  }
  const duckdb::date_t day(static_cast<int32_t>(FloorDivide(moment, Interval::MICROS_PER_DAY)));
  const int64_t month =
      int64_t{Date::ExtractYear(day) - kBucketOriginYear} * Interval::MONTHS_PER_YEAR + Date::ExtractMonth(day) - 1;
  const Int128 edge = (FloorDivide(month, width.months) + later) * width.months;
  const Int128 years = FloorDivide(edge, Interval::MONTHS_PER_YEAR);
  const duckdb::date_t first = Date::FromDate(static_cast<int32_t>(kBucketOriginYear + years),
                                              static_cast<int32_t>(edge - years * Interval::MONTHS_PER_YEAR + 1), 1);
  return Saturate(Int128{first.days} * Interval::MICROS_PER_DAY);
}

}  // namespace

duckdb::interval_t ParseInterval(std::string text, std::string_view option) {
  duckdb::StringUtil::Trim(text);
  duckdb::Value value;
  try {
    value = duckdb::Value(text).DefaultCastAs(duckdb::LogicalType::INTERVAL, /*strict=*/true);
  } catch (const duckdb::Exception&) {
    throw Error(sqlstate::kBadParameter, "{} takes a length of time such as '90 days', not '{}'", option, text);
  }
  // DuckDB would take a bare number for seconds, where the user may mean days.
  if (text.find_first_not_of("0123456789.+- ") == std::string::npos) {
    throw Error(sqlstate::kBadParameter, "{} needs a unit, as in '{} days'", option, text);
  }
  const auto interval = value.GetValue<duckdb::interval_t>();
  if (interval.months < 0 || interval.days < 0 || interval.micros < 0 || RoughMicroseconds(interval) == 0) {
    throw Error(sqlstate::kBadParameter, "{} takes a length of time above zero, not '{}'", option, text);
  }
  return interval;
}

int64_t MomentBefore(int64_t moment, duckdb::interval_t age) {
  try {
    return Interval::Add(duckdb::timestamp_t(moment), Interval::Invert(age)).value;
  } catch (const duckdb::Exception&) {
    return kBeforeAllTime;
  }
}

int64_t RoughMicroseconds(duckdb::interval_t interval) {
  return Saturate(Int128{interval.months} * Interval::MICROS_PER_MONTH +
                  Int128{interval.days} * Interval::MICROS_PER_DAY + interval.micros);
}

bool TimeScale::Supports(const duckdb::LogicalType& type) { return NanosecondsPerKey(type) != 0; }

TimeScale::TimeScale(const duckdb::LogicalType& type) : nanoseconds_per_key_(NanosecondsPerKey(type)) {}

int64_t TimeScale::KeyOf(int64_t moment) const {
  if (moment == kBeforeAllTime) return kBeforeAllTime;
  return Saturate(FloorDivide(Int128{moment} * Interval::NANOS_PER_MICRO, nanoseconds_per_key_));
}

int64_t TimeScale::MomentOf(int64_t key) const {
  return Saturate(FloorDivide(Int128{key} * nanoseconds_per_key_, Interval::NANOS_PER_MICRO));
}

bool IsBucketWidth(duckdb::interval_t width) {
  const int64_t length = RoughMicroseconds(width);
  const bool is_mixed = width.months != 0 && (width.days != 0 || width.micros != 0);
  return !is_mixed && length > 0 && length <= kWidestBucket && length % Interval::MICROS_PER_SEC == 0;
}

int64_t BucketStart(int64_t moment, duckdb::interval_t width) { return BucketEdge(moment, width, 0); }

int64_t BucketEnd(int64_t moment, duckdb::interval_t width) { return BucketEdge(moment, width, 1); }

bool BucketsNest(duckdb::interval_t inner, duckdb::interval_t outer) {
  const int64_t length = RoughMicroseconds(inner);
  if (length >= RoughMicroseconds(outer)) return false;
  if (inner.months != 0) return outer.months != 0 && outer.months % inner.months == 0;
  return (outer.months != 0 ? Interval::MICROS_PER_DAY : RoughMicroseconds(outer)) % length == 0;
}

}  // namespace fulmar::sql
