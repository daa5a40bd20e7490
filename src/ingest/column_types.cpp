#include "ingest/column_types.h"

#include <fmt/ranges.h>

namespace fulmar::ingest {
namespace {

using sql::DateOrder;
using sql::DecimalMark;
using Profile = sql::ValueProfile;

constexpr int64_t kMaxDecimalDigits = 38;
constexpr uint32_t kDecimalMarks = Profile::kNeedsDecimalPoint | Profile::kNeedsDecimalComma;
constexpr uint32_t kDateOrders = Profile::kNeedsDayFirst | Profile::kNeedsMonthFirst;

bool ContradictsItself(const Profile& profile) {
  return (profile.traits & kDecimalMarks) == kDecimalMarks || (profile.traits & kDateOrders) == kDateOrders;
}

// The marks and orders that columns of numbers and of dates call for. What is in a column of text proves nothing.
uint32_t Evidence(const Profile& profile) {
  const bool counts = (profile.HasOnly(Profile::kAboutNumbers) || profile.HasOnly(Profile::kAboutMoments)) &&
                      !ContradictsItself(profile);
  uint32_t evidence = counts ? profile.traits & (kDecimalMarks | kDateOrders) : 0;
  for (const Profile& child : profile.children) evidence |= Evidence(child);
  return evidence;
}

// Where the decimal mark is a comma, fields are separated by something else, most often a semicolon.
DecimalMark ChooseMark(uint32_t evidence, std::string_view delimiter) {
  const uint32_t marks = evidence & kDecimalMarks;
  if (marks == Profile::kNeedsDecimalPoint) return DecimalMark::kPoint;
  if (marks == Profile::kNeedsDecimalComma && delimiter != ",") return DecimalMark::kComma;
  return delimiter == ";" ? DecimalMark::kUnknown : DecimalMark::kLikelyPoint;
}

DateOrder ChooseOrder(uint32_t evidence) {
  const uint32_t orders = evidence & kDateOrders;
  if (orders == Profile::kNeedsDayFirst) return DateOrder::kDayFirst;
  return orders == Profile::kNeedsMonthFirst ? DateOrder::kMonthFirst : DateOrder::kUnknown;
}

void Resolve(Profile& profile, DecimalMark mark) {
  const auto replace = [&](uint32_t trait, uint32_t by) {
    if (profile.Has(trait)) profile.traits = (profile.traits & ~trait) | by;
  };
  if (ContradictsItself(profile)) profile.traits |= Profile::kText;
  replace(Profile::kOpenPoint, mark == DecimalMark::kComma ? Profile::kInteger : Profile::kFraction);
  replace(Profile::kOpenComma, mark == DecimalMark::kPoint ? Profile::kInteger : Profile::kFraction);
  replace(Profile::kGroupedByPoints, mark == DecimalMark::kComma ? Profile::kInteger : Profile::kText);
  for (Profile& child : profile.children) Resolve(child, mark);
}

std::string NumberType(const Profile& profile) {
  if (!profile.Has(Profile::kFraction) && (profile.Has(Profile::kCodeLike) || !profile.Has(Profile::kInteger))) {
    return "VARCHAR";
  }
  const bool is_whole = !profile.Has(Profile::kFraction | Profile::kNonFinite);
  if (is_whole && !profile.Has(Profile::kBeyondBigint)) return "BIGINT";
  if (!is_whole && !profile.Has(Profile::kBeyondDouble)) return "DOUBLE";
  if (profile.Has(Profile::kNonFinite) || profile.integer_digits + profile.scale > kMaxDecimalDigits) return "VARCHAR";
  return fmt::format("DECIMAL({},{})", kMaxDecimalDigits, profile.scale);
}

std::string MomentType(const Profile& profile) {
  const auto only = [&](uint32_t kinds) { return profile.HasOnly(kinds | kDateOrders | Profile::kNanoseconds); };
  const bool has_nanoseconds = profile.Has(Profile::kNanoseconds);
  if (only(Profile::kDate)) return "DATE";
  if (only(Profile::kTime)) return has_nanoseconds ? "TIME_NS" : "TIME";
  if (only(Profile::kDate | Profile::kTimestamp)) return has_nanoseconds ? "TIMESTAMP_NS" : "TIMESTAMP";
  if (only(Profile::kZonedTimestamp)) return has_nanoseconds ? "TIMESTAMPTZ_NS" : "TIMESTAMP WITH TIME ZONE";
  return "VARCHAR";
}

std::string StructType(const Profile& profile) {
  std::vector<std::string> fields;
  fields.reserve(profile.children.size());
  for (const Profile& field : profile.children)
    fields.push_back(sql::QuoteIdentifier(field.name) + " " + TypeFor(field));
  return fmt::format("STRUCT({})", fmt::join(fields, ", "));
}

}  // namespace

sql::Spelling SettleSpelling(const LoadContext& context, std::string_view delimiter,
                             std::vector<InputColumn>& columns) {
  uint32_t evidence = 0;
  for (const InputColumn& column : columns) evidence |= Evidence(column.profile);
  sql::Spelling spelling{ChooseMark(evidence, delimiter), context.functions.Moments().Order()};
  if (spelling.date_order == DateOrder::kUnknown) spelling.date_order = ChooseOrder(evidence);
  if (!context.options.decimal_mark.empty()) {
    spelling.decimal_mark = context.options.decimal_mark == "comma" ? DecimalMark::kComma : DecimalMark::kPoint;
  }
  for (InputColumn& column : columns) Resolve(column.profile, spelling.decimal_mark);
  return spelling;
}

std::string TypeFor(const Profile& profile) {
  if (profile.HasOnly(Profile::kBoolean)) return "BOOLEAN";
  if (profile.HasOnly(Profile::kAboutNumbers)) return NumberType(profile);
  if (profile.HasOnly(Profile::kAboutMoments)) return MomentType(profile);
  if (profile.HasOnly(Profile::kList)) return TypeFor(profile.children.front()) + "[]";
  if (profile.HasOnly(Profile::kObject) && !profile.children.empty()) return StructType(profile);
  return profile.Has(Profile::kList | Profile::kObject | Profile::kIrregular) ? "JSON" : "VARCHAR";
}

}  // namespace fulmar::ingest
