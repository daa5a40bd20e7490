#include "sql/rollups/time_grain.h"

#include <algorithm>
#include <duckdb/common/enums/date_part_specifier.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <limits>

#include "sql/rules/rule_time.h"
#include "sql/scan/value_tests.h"
#include "sql/types.h"

namespace fulmar::sql::rollups {
namespace {

using duckdb::BoundCastExpression;
using duckdb::Expression;
using duckdb::ExpressionType;
using duckdb::LogicalType;
using duckdb::Value;

constexpr int64_t kSecond = 1'000'000;
constexpr int64_t kMinute = 60 * kSecond;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;

// A bucket of any width that is taken lies well inside TIMESTAMP's range if it holds a moment within this one.
constexpr int64_t kFiniteDays = 90'000'000;
constexpr int32_t kWidestDays = 36'600;
constexpr int32_t kWidestMonths = 1200;
constexpr int64_t kInfinity = std::numeric_limits<int64_t>::max();
constexpr int64_t kInfiniteDate = std::numeric_limits<int32_t>::max();

bool IsMoment(const LogicalType& type) {
  return type == LogicalType::DATE || type == LogicalType::TIMESTAMP || type == LogicalType::TIMESTAMP_TZ;
}

// `gives_start` is set as for date_trunc.
std::optional<TimeFunction> OfPart(const std::string& name) {
  using enum duckdb::DatePartSpecifier;
  duckdb::DatePartSpecifier part = INVALID;
  if (!duckdb::TryGetDatePartSpecifier(name, part)) return std::nullopt;
  const auto is_one_of = [&](auto... parts) { return ((part == parts) || ...); };
  TimeFunction function{.gives_start = is_one_of(SECOND, MINUTE, HOUR, DAY, WEEK, MONTH, QUARTER, YEAR)};
  if (part == SECOND) function.grain.microseconds = kSecond;
  if (part == MINUTE) function.grain.microseconds = kMinute;
  if (part == HOUR) function.grain.microseconds = kHour;
  if (is_one_of(DAY, DOW, ISODOW, DOY)) function.grain.microseconds = kDay;
  if (is_one_of(WEEK, YEARWEEK, ISOYEAR)) function.grain.microseconds = 7 * kDay;
  if (part == MONTH) function.grain.months = 1;
  if (part == QUARTER) function.grain.months = 3;
  if (is_one_of(YEAR, DECADE, CENTURY, MILLENNIUM)) function.grain.months = 12;
  return function.grain.microseconds != 0 || function.grain.months != 0 ? std::optional(function) : std::nullopt;
}

std::optional<TimeFunction> OfWidth(const Value& width) {
  const auto [months, days, microseconds] = width.GetValue<duckdb::interval_t>();
  if (months < 0 || months > kWidestMonths || days < 0 || days > kWidestDays || microseconds < 0 ||
      microseconds > kWidestDays * kDay || (months == 0) == (days == 0 && microseconds == 0)) {
    return std::nullopt;
  }
  return TimeFunction{.grain = {days * kDay + microseconds, months}, .gives_start = true};
}

// The finest field that a format of strftime shows.
std::optional<TimeFunction> OfFormat(std::string_view format) {
  const char* finest = "month";
  for (size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%', at + 1)) {
    const char field = ++at < format.size() ? format[at] : '?';
    const auto is_among = [&](std::string_view fields) { return fields.find(field) != std::string_view::npos; };
    if (!is_among("%YymbBdaAjuwH")) return std::nullopt;
    if (field == 'H') finest = "hour";
    if (is_among("daAjuw") && finest == std::string_view("month")) finest = "day";
  }
  return OfPart(finest);
}

// It sets `argument`, and leaves the rest about the moment to its caller.
std::optional<TimeFunction> OfCall(const duckdb::BoundFunctionExpression& call) {
  const auto& arguments = call.GetChildren();
  const auto constant = [&](size_t position) {
    const Value* value = arguments.size() == 2 ? ConstantOf(*arguments[position]) : nullptr;
    return value != nullptr && !value->IsNull() ? value : nullptr;
  };
  const duckdb::Identifier& name = call.Function().GetName();
  const bool truncates = name == "date_trunc" || name == "datetrunc";
  std::optional<TimeFunction> function;
  if (BoundCastExpression::IsCast(call)) {
    return call.GetReturnType() == LogicalType::DATE ? OfPart("day") : std::nullopt;
  }
  if (name == "time_bucket" && constant(0) != nullptr) {
    function = OfWidth(*constant(0));
  } else if ((truncates || name == "date_part" || name == "datepart") && constant(0) != nullptr) {
    function = OfPart(constant(0)->ToString());
  } else if (name == "strftime" && constant(1) != nullptr) {
    function = OfFormat(constant(1)->ToString());
  } else if (arguments.size() == 1) {
    const bool is_of_month = name == "monthname" || name == "last_day";
    function = OfPart(is_of_month ? "month" : name == "dayname" ? "day" : name.GetIdentifierName());
  }
  if (!function) return std::nullopt;
  function->argument = constant(0) != nullptr ? 1 : 0;
  function->gives_start &= truncates || name == "time_bucket";
  return function;
}

Value MomentOf(int64_t microseconds, const LogicalType& type) {
  if (type != LogicalType::DATE) return FromKey(microseconds, type);
  return FromKey(std::abs(microseconds) == kInfinity ? microseconds / kInfinity * kInfiniteDate : microseconds / kDay,
                 type);
}

// Any start of a bucket is right that leaves no moment outside the bound on its inner side.
Value WholeBucketsOf(const Value& value, ExpressionType comparison, Grain grain, const LogicalType& type) {
  using enum ExpressionType;
  if (value.IsNull()) return Value(type);
  const bool is_date = value.type() == LogicalType::DATE;
  const int64_t unit = is_date ? kDay : 1;
  const int64_t limit = kFiniteDays * kDay / unit;
  const int64_t given = std::get<int64_t>(ToKey(value));
  const bool starts_after = comparison == COMPARE_GREATERTHAN || comparison == COMPARE_LESSTHANOREQUALTO;
  const int64_t edge = (std::clamp(given, -limit, limit) + (starts_after ? 1 : 0)) * unit;
  const duckdb::interval_t width{grain.months, 0, grain.microseconds};
  if (comparison == COMPARE_LESSTHAN || comparison == COMPARE_LESSTHANOREQUALTO) {
    return MomentOf(given < -limit ? -kInfinity : BucketStart(edge, width), type);
  }
  if (starts_after && given == (is_date ? kInfiniteDate : kInfinity)) return Value(type);
  return MomentOf(given > limit ? kInfinity : BucketEnd(edge - 1, width), type);
}

// It takes a bound, its comparison and a grain. Only cached plans call it, for bounds that they leave open.
void ComputeWholeBuckets(duckdb::DataChunk& input, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  for (size_t row = 0; row < input.size(); ++row) {
    const auto number = [&](size_t column) { return input.GetValue(column, row).GetValue<int64_t>(); };
    const Grain grain{number(2), static_cast<int32_t>(number(3))};
    result.SetValue(
        row, WholeBucketsOf(input.GetValue(0, row), static_cast<ExpressionType>(number(1)), grain, result.GetType()));
  }
}

// Passes over the casts that move no moment.
const Expression* WithoutWidening(const Expression* moment, bool is_utc) {
  if (!BoundCastExpression::IsCast(*moment)) return moment;
  const Expression* inner = ArgumentsOf(*moment)[0].get();
  const bool is_plain = inner->GetReturnType() == LogicalType::DATE || inner->GetReturnType() == LogicalType::TIMESTAMP;
  const LogicalType& target = moment->GetReturnType();
  const bool widens = target == LogicalType::TIMESTAMP || (is_utc && target == LogicalType::TIMESTAMP_TZ);
  return is_plain && widens ? inner : moment;
}

}  // namespace

bool Grain::Refines(Grain coarser) const {
  if (months != 0) return coarser.months != 0 && coarser.months % months == 0;
  return (coarser.months != 0 ? kDay : coarser.microseconds) % microseconds == 0;
}

std::optional<TimeFunction> TimeFunction::Of(const Expression& expression, bool is_utc) {
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_FUNCTION) return std::nullopt;
  std::optional<TimeFunction> function = OfCall(expression.Cast<duckdb::BoundFunctionExpression>());
  if (!function) return std::nullopt;
  const LogicalType& moment = ArgumentsOf(expression)[function->argument]->GetReturnType();
  const bool cuts_days = function->grain.microseconds % kDay != 0;
  if (!IsMoment(moment) || (moment == LogicalType::DATE && cuts_days)) return std::nullopt;
  // time_bucket counts in UTC in any session.
  function->is_local = moment == LogicalType::TIMESTAMP_TZ && !is_utc && !IsCall(expression, "time_bucket", 2);
  // Where the clocks change, an hour may come twice or begin at half past.
  if (function->is_local && cuts_days) function->gives_start = false;
  return function;
}

std::optional<TimeBound> TimeBound::Of(const Expression& predicate, bool is_utc) {
  using enum ExpressionType;
  const ExpressionType type = predicate.GetExpressionType();
  if (type != COMPARE_LESSTHAN && type != COMPARE_LESSTHANOREQUALTO && type != COMPARE_GREATERTHAN &&
      type != COMPARE_GREATERTHANOREQUALTO) {
    return std::nullopt;
  }
  const auto& sides = ArgumentsOf(predicate);
  const bool is_flipped = ColumnsOf(*sides[0]).empty();
  const Expression& value = *sides[is_flipped ? 0 : 1];
  if (!ColumnsOf(value).empty() || !IsMoment(value.GetReturnType())) return std::nullopt;
  return TimeBound{WithoutWidening(sides[is_flipped ? 1 : 0].get(), is_utc),
                   is_flipped ? duckdb::FlipComparisonExpression(type) : type, &value};
}

bool TimeBound::IsLower() const {
  return comparison == ExpressionType::COMPARE_GREATERTHAN ||
         comparison == ExpressionType::COMPARE_GREATERTHANOREQUALTO;
}

ExpressionPointer TimeBound::WholeBuckets(duckdb::ClientContext& context, Grain grain, const LogicalType& type) const {
  const auto constant = [](Value given) {
    return duckdb::make_uniq<duckdb::BoundConstantExpression>(std::move(given));
  };
  if (const Value* known = ConstantOf(*value)) return constant(WholeBucketsOf(*known, comparison, grain, type));
  const LogicalType number = LogicalType::BIGINT;
  const duckdb::ScalarFunction function("whole_buckets", {value->GetReturnType(), number, number, number}, type,
                                        ComputeWholeBuckets);
  return function.Bind(context,
                       ListOf(value->Copy(), constant(Value::BIGINT(static_cast<int64_t>(comparison))),
                              constant(Value::BIGINT(grain.microseconds)), constant(Value::BIGINT(grain.months))));
}

}  // namespace fulmar::sql::rollups
