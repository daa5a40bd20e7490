// The part of ExpressionLowerer for dates and times, as far as no time zone comes into them.

#include <duckdb/common/string_util.hpp>
#include <duckdb/common/types/interval.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>

#include "sql/scan/expression_lowerer.h"
#include "sql/scan/value_tests.h"

namespace fulmar::sql {
namespace {

using duckdb::Expression;
using duckdb::LogicalTypeId;
using engine::Operation;
using Lowered = ExpressionLowerer::Lowered;

constexpr int64_t kSecond = 1'000'000;
constexpr int64_t kMinute = 60 * kSecond;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;

// Well inside both types, which leaves out their infinities.
constexpr int64_t kFiniteDays = 90'000'000;
constexpr format::Interval kFiniteMicroseconds{-kFiniteDays * kDay, kFiniteDays * kDay};

// Weeks and time buckets are counted from Monday 3 January 2000.
constexpr int64_t kBucketOrigin = 10'959 * kDay;

std::optional<int64_t> UnitOf(const std::string& part) {
  if (part == "second") return kSecond;
  if (part == "minute") return kMinute;
  if (part == "hour") return kHour;
  if (part == "day") return kDay;
  return std::nullopt;
}

}  // namespace

Lowered ExpressionLowerer::Days(const Expression& moment) {
  if (moment.GetReturnType().id() == LogicalTypeId::DATE) return Within(Value(moment), {-kFiniteDays, kFiniteDays});
  return ApplyConstant(Operation::kFloorDivide, Microseconds(moment), kDay);
}

Lowered ExpressionLowerer::Microseconds(const Expression& moment) {
  if (moment.GetReturnType().id() == LogicalTypeId::DATE)
    return ApplyConstant(Operation::kMultiply, Days(moment), kDay);
  if (moment.GetReturnType().id() != LogicalTypeId::TIMESTAMP) return std::nullopt;
  return Within(Value(moment), kFiniteMicroseconds);
}

Lowered ExpressionLowerer::DatePart(const std::string& part, const Expression& moment) {
  // The remainder of a floor division. The usual one is the same for moments since 1970, and has a tighter range.
  const auto cycle = [&](Lowered count, int64_t length) {
    const Lowered remainder = ApplyConstant(Operation::kRemainder, count, length);
    if (Within(remainder, {0, length})) return remainder;
    return ApplyConstant(Operation::kRemainder, ApplyConstant(Operation::kAdd, remainder, length), length);
  };
  if (part == "year") return Apply(Operation::kYear, {Days(moment)});
  if (part == "month") return Apply(Operation::kMonth, {Days(moment)});
  if (part == "day") return Apply(Operation::kDay, {Days(moment)});
  // 1970 began on a Thursday.
  if (part == "dayofweek") return cycle(ApplyConstant(Operation::kAdd, Days(moment), 4), 7);
  const auto unit = UnitOf(part);
  if (!unit) return std::nullopt;
  return cycle(ApplyConstant(Operation::kFloorDivide, Microseconds(moment), *unit), *unit == kHour ? 24 : 60);
}

Lowered ExpressionLowerer::DateTrunc(const std::string& part, const Expression& moment) {
  if (part == "week") return TimeBucket(duckdb::Value::INTERVAL(0, 7, 0), moment);
  if (part == "month") {
    const Lowered before_first = Apply(Operation::kSubtract, {Days(moment), Apply(Operation::kDay, {Days(moment)})});
    return ApplyConstant(Operation::kMultiply, ApplyConstant(Operation::kAdd, before_first, 1), kDay);
  }
  const auto unit = UnitOf(part);
  if (!unit) return std::nullopt;
  return ApplyConstant(Operation::kMultiply, ApplyConstant(Operation::kFloorDivide, Microseconds(moment), *unit),
                       *unit);
}

Lowered ExpressionLowerer::TimeBucket(const duckdb::Value& width, const Expression& moment) {
  constexpr int64_t kMaxDays = 100'000;
  const auto interval = width.GetValue<duckdb::interval_t>();
  if (interval.months != 0 || interval.days < 0 || interval.days > kMaxDays || interval.micros < 0 ||
      interval.micros > kMaxDays * kDay) {
    return std::nullopt;
  }
  const int64_t length = interval.days * kDay + interval.micros;
  const bool is_instant = moment.GetReturnType().id() == LogicalTypeId::TIMESTAMP_TZ;
  if (length == 0 || (is_instant && interval.days != 0 && interval.micros != 0)) return std::nullopt;
  // Unless it is given a zone, time_bucket cuts a TIMESTAMPTZ in UTC, whatever the session's zone.
  const Lowered microseconds = is_instant ? Within(Value(moment), kFiniteMicroseconds) : Microseconds(moment);
  const int64_t origin = kBucketOrigin % length;
  const Lowered bucket =
      ApplyConstant(Operation::kFloorDivide, ApplyConstant(Operation::kSubtract, microseconds, origin), length);
  return ApplyConstant(Operation::kAdd, ApplyConstant(Operation::kMultiply, bucket, length), origin);
}

Lowered ExpressionLowerer::TimeFunction(const Expression& call) {
  const auto& arguments = ArgumentsOf(call);
  // DuckDB has already turned date_part and EXTRACT into these.
  if (arguments.size() == 1 && call.GetReturnType().id() == LogicalTypeId::BIGINT) {
    return DatePart(call.Cast<duckdb::BoundFunctionExpression>().Function().GetName().GetIdentifierName(),
                    *arguments[0]);
  }
  const duckdb::Value* first = arguments.size() == 2 ? ConstantOf(*arguments[0]) : nullptr;
  if (first == nullptr || first->IsNull()) return std::nullopt;
  const LogicalTypeId type = call.GetReturnType().id();
  if (IsCall(call, "date_trunc", 2) && type == LogicalTypeId::TIMESTAMP) {
    return DateTrunc(duckdb::StringUtil::Lower(first->ToString()), *arguments[1]);
  }
  const bool is_moment = type == LogicalTypeId::TIMESTAMP || type == LogicalTypeId::TIMESTAMP_TZ;
  return IsCall(call, "time_bucket", 2) && is_moment ? TimeBucket(*first, *arguments[1]) : std::nullopt;
}

}  // namespace fulmar::sql
