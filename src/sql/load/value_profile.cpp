#include "sql/load/value_profile.h"

#include <algorithm>

#include "sql/load/spelling.h"

namespace fulmar::sql {
namespace {

using Profile = ValueProfile;

// Longer examples are of no use in a message.
constexpr size_t kMaxExampleBytes = 200;

uint32_t TraitsOfNumber(const NumberText& number) {
  if (number.has_bare_exponent) return Profile::kCodeLike;
  const bool is_fraction = number.has_mark || number.has_exponent;
  if (is_fraction) return Profile::kFraction;
  if (number.group_separator == '.') return Profile::kGroupedByPoints;
  return number.group_separator == 0 || number.group_separator == ',' ? Profile::kInteger : Profile::kCodeLike;
}

bool AddIfNumber(std::string_view text, Profile& profile) {
  const auto with_point = NumberText::Read(text, '.');
  if (with_point && !with_point->is_padded && !with_point->has_mark && with_point->group_separator != ',') {
    profile.AddNumber(*with_point, TraitsOfNumber(*with_point));
    return true;
  }
  // A decimal point could be a separator of groups only before three digits.
  const bool is_plain = with_point && with_point->has_mark && (text.size() < 4 || text[text.size() - 4] != '.');
  const auto with_comma = is_plain ? std::nullopt : NumberText::Read(text, ',');
  const auto& number = with_point ? with_point : with_comma;
  if (!number || number->is_padded) return false;

  if (with_point && with_comma) {
    profile.AddNumber(*with_point, with_point->has_mark ? Profile::kOpenPoint : Profile::kOpenComma);
    profile.integer_digits = std::max(profile.integer_digits, with_comma->IntegerDigits());
    profile.scale = std::max(profile.scale, with_comma->Scale());
  } else if (with_point) {
    profile.AddNumber(*number, TraitsOfNumber(*number) | Profile::kNeedsDecimalPoint);
  } else {
    profile.AddNumber(*number, TraitsOfNumber(*number) | (number->has_mark ? +Profile::kNeedsDecimalComma : 0U));
  }
  return true;
}

// Zero for what is better kept as text: 10:30 may be a score, and a time with an offset but no date is rare.
uint32_t TraitsOfMoment(const MomentText& moment) {
  uint32_t traits = moment.nanosecond % 1000 != 0 ? +Profile::kNanoseconds : 0U;
  if (!moment.has_date) return moment.has_seconds && !moment.offset_seconds ? traits | Profile::kTime : 0;
  if (moment.has_open_order && !moment.InOrder(DateOrder::kMonthFirst)) traits |= Profile::kNeedsDayFirst;
  if (moment.has_open_order && !moment.InOrder(DateOrder::kDayFirst)) traits |= Profile::kNeedsMonthFirst;
  if (moment.offset_seconds) return traits | Profile::kZonedTimestamp;
  return traits | (moment.has_time ? Profile::kTimestamp : Profile::kDate);
}

bool AddIfMoment(std::string_view text, const MomentReader& moments, Profile& profile) {
  const auto moment = moments.Read(text);
  const uint32_t traits = moment ? TraitsOfMoment(*moment) : 0;
  if (traits != 0) profile.AddTyped(traits);
  return traits != 0;
}

}  // namespace

void ValueProfile::AddField(std::string_view text, const MomentReader& moments) {
  const std::string_view value = Trimmed(text);
  if (value.empty()) return;
  // The user's pattern comes first, since one such as %Y%m%d matches numbers.
  if (moments.HasPattern() && AddIfMoment(value, moments, *this)) return;
  if (AddIfNumber(value, *this) || (!moments.HasPattern() && AddIfMoment(value, moments, *this))) return;
  if (EqualsIgnoringCase(value, "true") || EqualsIgnoringCase(value, "false")) {
    AddTyped(kBoolean);
  } else if (IsNonFinite(value)) {
    traits |= kNonFinite;
  } else {
    AddText(text);
  }
}

void ValueProfile::AddString(std::string_view text, const MomentReader& moments) {
  if (!AddIfMoment(text, moments, *this)) AddText(text);
}

void ValueProfile::AddNumber(const NumberText& number, uint32_t number_traits) {
  AddTyped(number_traits);
  if (!number.FitsBigint() && number.Scale() == 0) traits |= kBeyondBigint;
  if (!Has(kBeyondDouble) && !number.SurvivesDouble()) traits |= kBeyondDouble;
  integer_digits = std::max(integer_digits, number.IntegerDigits());
  scale = std::max(scale, number.Scale());
}

void ValueProfile::AddTyped(uint32_t value_traits) {
  traits |= value_traits;
  ++typed_values;
}

void ValueProfile::AddText(std::string_view text) {
  traits |= kText;
  ++text_values;
  if (text_example.empty() && text.size() <= kMaxExampleBytes) text_example = text;
}

ValueProfile& ValueProfile::Child(std::string_view child_name, size_t hint) {
  if (hint < children.size() && children[hint].name == child_name) return children[hint];
  const auto found =
      std::ranges::find_if(children, [&](const Profile& child) { return EqualsIgnoringCase(child.name, child_name); });
  return found != children.end() ? *found : children.emplace_back(Profile{.name = std::string(child_name)});
}

void ValueProfile::Merge(const ValueProfile& other, size_t max_children) {
  traits |= other.traits;
  integer_digits = std::max(integer_digits, other.integer_digits);
  scale = std::max(scale, other.scale);
  typed_values += other.typed_values;
  text_values += other.text_values;
  if (text_example.empty()) text_example = other.text_example;
  for (size_t index = 0; index < other.children.size() && !Has(kIrregular); ++index) {
    Child(other.children[index].name, index).Merge(other.children[index]);
    if (children.size() > max_children) traits |= kIrregular;
  }
}

}  // namespace fulmar::sql
