#include "sql/load/number_text.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <limits>

#include "sql/load/spelling.h"

namespace fulmar::sql {
namespace {

constexpr size_t kGroupDigits = 3;
constexpr size_t kMaxExponentDigits = 4;
// No exact type has more digits than this, so larger numbers are spelled with an exponent.
constexpr int64_t kMaxSpelledOutDigits = 40;
constexpr std::string_view kTypographicMinus = "\u2212";

// The separator between groups that `text` starts with, if any.
std::string_view SeparatorAt(std::string_view text, char mark) {
  const std::array<std::string_view, 6> separators{mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
  const auto* found = std::ranges::find_if(separators, [&](std::string_view one) { return text.starts_with(one); });
  return found == separators.end() ? std::string_view() : *found;
}

bool ReadIntegerPart(std::string_view& text, char mark, NumberText& number) {
  const std::string_view first = TakeDigits(text);
  number.digits = first;
  number.is_padded |= first.size() > 1 && first.front() == '0';
  if (text.empty() || text.front() == mark) return true;

  const std::string_view separator = SeparatorAt(text, mark);
  if (separator.empty()) return !first.empty();
  if (first.empty() || first.size() > kGroupDigits || first.front() == '0') return false;
  number.group_separator = separator.back();
  while (Skip(text, separator)) {
    const std::string_view group = TakeDigits(text);
    if (group.size() != kGroupDigits) return false;
    number.digits += group;
  }
  return true;
}

bool ReadExponent(std::string_view& text, NumberText& number) {
  const bool negative = Skip(text, "-");
  const bool is_signed = negative || Skip(text, "+");
  const std::string_view digits = TakeDigits(text);
  if (digits.empty() || digits.size() > kMaxExponentDigits || number.group_separator != 0) return false;
  int64_t exponent = 0;
  for (const char digit : digits) exponent = exponent * 10 + (digit - '0');
  number.exponent += negative ? -exponent : exponent;
  number.has_exponent = true;
  number.has_bare_exponent = !is_signed && !number.has_mark;
  return true;
}

void DropZeros(NumberText& number) {
  while (!number.digits.empty() && number.digits.back() == '0') {
    number.digits.pop_back();
    ++number.exponent;
  }
  if (number.digits.empty()) {
    number.exponent = 0;
  } else if (number.digits.front() == '0') {
    number.digits.erase(0, number.digits.find_first_not_of('0'));
  }
}

}  // namespace

std::optional<NumberText> NumberText::Read(std::string_view text, char mark) {
  NumberText number;
  const bool has_odd_minus = Skip(text, kTypographicMinus);
  number.negative = has_odd_minus || Skip(text, "-");
  number.is_padded = !number.negative && Skip(text, "+");
  if (!ReadIntegerPart(text, mark, number)) return std::nullopt;
  if (Skip(text, {&mark, 1})) {
    const std::string_view fraction = TakeDigits(text);
    if (fraction.empty()) return std::nullopt;
    number.has_mark = true;
    number.digits += fraction;
    number.exponent = -static_cast<int64_t>(fraction.size());
  }
  if (number.digits.empty() || (Skip(text, "e") && !ReadExponent(text, number)) || !text.empty()) return std::nullopt;
  DropZeros(number);
  number.is_canonical =
      !has_odd_minus && number.group_separator == 0 && !number.has_exponent && (!number.has_mark || mark == '.');
  return number;
}

bool NumberText::FitsBigint() const {
  if (Scale() > 0) return false;
  if (IntegerDigits() <= std::numeric_limits<int64_t>::digits10) return true;
  const std::string text = Canonical();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

bool NumberText::SurvivesDouble() const {
  using Limits = std::numeric_limits<double>;
  if (digits.size() > Limits::max_digits10) return false;
  if (digits.size() <= Limits::digits10 && std::abs(exponent) < Limits::max_exponent10 - Limits::digits10) return true;
  const std::string text = Canonical();
  double value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return false;
  const auto printed = Read(fmt::to_string(value), '.');
  return printed && printed->digits == digits && printed->exponent == exponent;
}

std::string NumberText::Canonical() const {
  const char* sign = negative ? "-" : "";
  if (digits.empty()) return fmt::format("{}0", sign);
  if (std::abs(exponent) > kMaxSpelledOutDigits) return fmt::format("{}{}e{}", sign, digits, exponent);
  if (exponent >= 0) return fmt::format("{}{:0<{}}", sign, digits, IntegerDigits());
  std::string text = fmt::format("{}{:0>{}}", sign, digits, Scale() + 1);
  return text.insert(text.size() - Scale(), 1, '.');
}

bool IsNonFinite(std::string_view text) {
  if (!Skip(text, "-")) Skip(text, "+");
  return EqualsIgnoringCase(text, "nan") || EqualsIgnoringCase(text, "inf") || EqualsIgnoringCase(text, "infinity");
}

}  // namespace fulmar::sql
