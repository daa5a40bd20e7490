#pragma once

#include <duckdb/common/enums/expression_type.hpp>
#include <duckdb/common/types/interval.hpp>
#include <duckdb/main/client_context.hpp>
#include <duckdb/planner/expression.hpp>
#include <optional>
#include <string>

#include "format/value_set.h"

// How finely a query looks at time. Moments and buckets are those of rule_time.h. A width of zero stands for time that
// is not rounded at all. Sets of moments are ValueSets of integers.
namespace fulmar::sql::virtual_tables {

inline constexpr duckdb::interval_t kOneDay{0, 1, 0};

// Whether times that are rounded down to `grain` still tell which bucket of `width` they are in.
bool IsFineEnough(duckdb::interval_t grain, duckdb::interval_t width);

// The bucket that a moment is in. The infinities, and the times next to them, make one bucket at each end.
format::KeyRange BucketOf(int64_t moment, duckdb::interval_t width);

// The moments whose rounding to `width` compares so with `moment`, by =, <, <=, > or >=. Nothing if that is in one of
// the buckets at the ends.
std::optional<format::ValueSet> MomentsWhere(duckdb::interval_t width, duckdb::ExpressionType comparison,
                                             int64_t moment);

// Makes a ValueSet of ranges that ascend by their beginnings and are not empty, but may touch or overlap.
inline format::ValueSet Joined(format::ValueSet set) { return set.ranges.size() > 1 ? set.Unite({}) : std::move(set); }

// Whether the set is made of whole buckets.
bool IsAligned(const format::ValueSet& moments, duckdb::interval_t width);

// As in "from 2024-01-01 before 2024-01-03".
std::string DescribeMoments(const format::ValueSet& moments);

// Recognises expressions of the time, which is the BoundReferenceExpression with this index.
class TimeReader {
 public:
  TimeReader(duckdb::ClientContext& context, size_t column);

  // The width to which the expression rounds the time down, if that is all that it does.
  std::optional<duckdb::interval_t> Rounding(const duckdb::Expression& expression) const;
  // A width within whose buckets the expression has one value, if it is a rounding or a part such as the hour.
  std::optional<duckdb::interval_t> Resolution(const duckdb::Expression& expression) const;

 private:
  // Nothing unless the expression is a rounding of the time, and one that is no coarser than `width`.
  std::optional<duckdb::interval_t> Coarsened(const duckdb::Expression& time,
                                              std::optional<duckdb::interval_t> width) const;
  // Null unless the expression is a constant, or can be made one.
  duckdb::Value Folded(const duckdb::Expression& expression) const;

  duckdb::ClientContext& context_;
  size_t column_;
  bool is_utc_;
};

}  // namespace fulmar::sql::virtual_tables
