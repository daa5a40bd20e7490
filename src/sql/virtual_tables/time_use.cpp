#include "sql/virtual_tables/time_use.h"

#include <fmt/ranges.h>

#include <duckdb/common/enums/date_part_specifier.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/list.hpp>

#include "sql/rules/rule_time.h"
#include "sql/scan/value_tests.h"
#include "sql/served/translator.h"

namespace fulmar::sql::virtual_tables {
namespace {

using duckdb::Expression;
using duckdb::Interval;
using duckdb::interval_t;
using duckdb::LogicalTypeId;
using format::ValueSet;

// About 250,000 years. The buckets around any nearer moment have edges that are valid timestamps.
constexpr int64_t kFar = 8'000'000'000'000'000'000;

bool IsZero(interval_t width) { return width.months == 0 && width.days == 0 && width.micros == 0; }

// The buckets within which date_trunc and date_part give one value for this part.
std::optional<interval_t> UnitOf(const std::string& part) {
  using enum duckdb::DatePartSpecifier;
  duckdb::DatePartSpecifier specifier{};
  if (!duckdb::TryGetDatePartSpecifier(part, specifier)) return std::nullopt;
  switch (specifier) {
    case SECOND:
      return {{0, 0, Interval::MICROS_PER_SEC}};
    case MINUTE:
      return {{0, 0, Interval::MICROS_PER_MINUTE}};
    case HOUR:
      return {{0, 0, Interval::MICROS_PER_HOUR}};
    case DAY:
    case DOW:
    case ISODOW:
    case DOY:
      return kOneDay;
    case WEEK:
      return {{0, Interval::DAYS_PER_WEEK, 0}};
    case MONTH:
      return {{1, 0, 0}};
    case QUARTER:
      return {{Interval::MONTHS_PER_QUARTER, 0, 0}};
    case YEAR:
      return {{Interval::MONTHS_PER_YEAR, 0, 0}};
    default:
      return std::nullopt;
  }
}

std::string DescribeMoment(const format::Key& key) {
  std::string text = duckdb::Value::TIMESTAMP(duckdb::timestamp_t(std::get<int64_t>(key))).ToString();
  constexpr std::string_view kMidnight = " 00:00:00";
  if (text.ends_with(kMidnight)) text.resize(text.size() - kMidnight.size());
  return text;
}

}  // namespace

bool IsFineEnough(interval_t grain, interval_t width) {
  if (IsZero(grain)) return true;
  const bool is_same = grain.months == width.months && RoughMicroseconds(grain) == RoughMicroseconds(width);
  return is_same || BucketsNest(grain, width);
}

format::KeyRange BucketOf(int64_t moment, interval_t width) {
  const int64_t near = std::clamp(moment, -kFar, kFar);
  format::KeyRange bucket{BucketStart(near, width), BucketEnd(near, width)};
  if (std::get<int64_t>(bucket.low) <= -kFar) bucket.low = kBeforeAllTime;
  if (std::get<int64_t>(*bucket.high) > kFar) bucket.high.reset();
  return bucket;
}

std::optional<ValueSet> MomentsWhere(interval_t width, duckdb::ExpressionType comparison, int64_t moment) {
  using enum duckdb::ExpressionType;
  if (moment <= -kFar / 2 || moment >= kFar / 2) return std::nullopt;
  // The first moment that rounds to above a value.
  const auto past = [&](int64_t value) { return IsZero(width) ? value + 1 : BucketEnd(value, width); };
  switch (comparison) {
    case COMPARE_LESSTHAN:
      return ValueSet::Below(past(moment - 1), /*inclusive=*/false);
    case COMPARE_LESSTHANOREQUALTO:
      return ValueSet::Below(past(moment), /*inclusive=*/false);
    case COMPARE_GREATERTHAN:
      return ValueSet::Above(past(moment), /*inclusive=*/true);
    case COMPARE_GREATERTHANOREQUALTO:
      return ValueSet::Above(past(moment - 1), /*inclusive=*/true);
    default:
      return past(moment - 1) == past(moment) ? ValueSet() : ValueSet{{{past(moment - 1), past(moment)}}};
  }
}

bool IsAligned(const ValueSet& moments, interval_t width) {
  const auto is_edge = [&](const format::Key& key) {
    const int64_t moment = std::get<int64_t>(key);
    return moment == kBeforeAllTime || BucketStart(moment, width) == moment;
  };
  return IsZero(width) || std::ranges::all_of(moments.ranges, [&](const format::KeyRange& range) {
           return is_edge(range.low) && (!range.high || is_edge(*range.high));
         });
}

std::string DescribeMoments(const ValueSet& moments) {
  std::vector<std::string> parts;
  for (const format::KeyRange& range : moments.ranges) {
    std::vector<std::string> bounds;
    if (range.low != format::Key(kBeforeAllTime)) bounds.push_back("from " + DescribeMoment(range.low));
    if (range.high) bounds.push_back("before " + DescribeMoment(*range.high));
    parts.push_back(bounds.empty() ? "at all times" : fmt::to_string(fmt::join(bounds, " and ")));
  }
  if (moments.accepts_null) parts.emplace_back("where the time is NULL");
  return fmt::to_string(fmt::join(parts, ", "));
}

TimeReader::TimeReader(duckdb::ClientContext& context, size_t column)
    : context_(context), column_(column), is_utc_(served::IsUtc(context)) {}

std::optional<interval_t> TimeReader::Rounding(const Expression& expression) const {
  const LogicalTypeId type = expression.GetReturnType().id();
  if (served::AsRegister(expression) == column_) return type == LogicalTypeId::DATE ? kOneDay : interval_t{};
  const auto& arguments = ArgumentsOf(expression);
  if (type == LogicalTypeId::TIMESTAMP_TZ && !is_utc_) return std::nullopt;
  if (duckdb::BoundCastExpression::IsCast(expression)) {
    if (type == LogicalTypeId::DATE) return Coarsened(*arguments[0], kOneDay);
    const bool keeps_moment = (type == LogicalTypeId::TIMESTAMP || type == LogicalTypeId::TIMESTAMP_TZ) &&
                              (is_utc_ || arguments[0]->GetReturnType().id() != LogicalTypeId::TIMESTAMP_TZ);
    return keeps_moment ? Rounding(*arguments[0]) : std::nullopt;
  }
  const bool truncates = IsCall(expression, "date_trunc", 2) || IsCall(expression, "datetrunc", 2);
  if (!truncates && !IsCall(expression, "time_bucket", 2)) return std::nullopt;
  const duckdb::Value unit = Folded(*arguments[0]);
  if (unit.IsNull()) return std::nullopt;
  if (truncates) return Coarsened(*arguments[1], UnitOf(unit.ToString()));
  // The buckets of a DATE are dates again, which only whole days leave as they are.
  const auto width = unit.GetValue<interval_t>();
  const bool is_plain = IsBucketWidth(width) && (type != LogicalTypeId::DATE || IsFineEnough(kOneDay, width));
  return is_plain ? Coarsened(*arguments[1], width) : std::nullopt;
}

std::optional<interval_t> TimeReader::Resolution(const Expression& expression) const {
  if (const auto rounding = Rounding(expression)) return rounding;
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_FUNCTION) return std::nullopt;
  const auto& arguments = ArgumentsOf(expression);
  if (IsCall(expression, "date_part", 2) || IsCall(expression, "datepart", 2)) {
    return Coarsened(*arguments[1], UnitOf(Folded(*arguments[0]).ToString()));
  }
  if (arguments.size() != 1) return std::nullopt;
  const duckdb::Identifier& name = expression.Cast<duckdb::BoundFunctionExpression>().Function().GetName();
  return Coarsened(*arguments[0], UnitOf(name.GetIdentifierName()));
}

std::optional<interval_t> TimeReader::Coarsened(const Expression& time, std::optional<interval_t> width) const {
  if (!width || (time.GetReturnType().id() == LogicalTypeId::TIMESTAMP_TZ && !is_utc_)) return std::nullopt;
  const std::optional<interval_t> own = Rounding(time);
  return own && IsFineEnough(*own, *width) ? width : std::nullopt;
}

duckdb::Value TimeReader::Folded(const Expression& expression) const {
  duckdb::Value value;
  const bool is_folded =
      expression.IsFoldable() && duckdb::ExpressionExecutor::TryEvaluateScalar(context_, expression, value);
  return is_folded ? value : duckdb::Value();
}

}  // namespace fulmar::sql::virtual_tables
