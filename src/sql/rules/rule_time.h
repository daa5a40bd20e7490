#pragma once

#include <cstdint>
#include <duckdb/common/types.hpp>
#include <duckdb/common/types/interval.hpp>
#include <limits>
#include <string>
#include <string_view>

// The arithmetic of time in rules, rollups and virtual tables, all in UTC. A moment is in microseconds since 1970.
namespace fulmar::sql {

// A moment, or a Key of a time column, that no row is before.
inline constexpr int64_t kBeforeAllTime = std::numeric_limits<int64_t>::min();

// A length of time above zero, as the text of an option gives it.
duckdb::interval_t ParseInterval(std::string text, std::string_view option);

// `age` before a moment, or kBeforeAllTime if there is no such timestamp.
int64_t MomentBefore(int64_t moment, duckdb::interval_t age);

// A month counts as 30 days. It saturates.
int64_t RoughMicroseconds(duckdb::interval_t interval);

// Converts between moments and the Keys of one type of column. Both ways round down, and saturate.
class TimeScale {
 public:
  static bool Supports(const duckdb::LogicalType& type);

  explicit TimeScale(const duckdb::LogicalType& type);

  int64_t KeyOf(int64_t moment) const;
  int64_t MomentOf(int64_t key) const;

 private:
  int64_t nanoseconds_per_key_;
};

// Whether it is whole seconds or whole months, above zero and up to 10 years.
bool IsBucketWidth(duckdb::interval_t width);

// The first moment of the bucket that time_bucket puts a moment in, and that of the next bucket. The width is whole
// months, or has none.
int64_t BucketStart(int64_t moment, duckdb::interval_t width);
int64_t BucketEnd(int64_t moment, duckdb::interval_t width);

// Whether each bucket of one width lies within a bucket of the other, which is wider.
bool BucketsNest(duckdb::interval_t inner, duckdb::interval_t outer);

}  // namespace fulmar::sql
