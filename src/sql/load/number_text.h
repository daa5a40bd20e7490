#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fulmar::sql {

// A number as a file spells it, with its exact value: `digits` times ten to the `exponent`.
struct NumberText {
  // `mark` is '.' or ','. The other one, a space or an apostrophe may stand between groups of three digits.
  static std::optional<NumberText> Read(std::string_view text, char mark);

  int64_t IntegerDigits() const { return std::max<int64_t>(0, static_cast<int64_t>(digits.size()) + exponent); }
  int64_t Scale() const { return std::max<int64_t>(0, -exponent); }
  bool FitsBigint() const;
  // Whether the nearest double is printed as this same value.
  bool SurvivesDouble() const;
  // As SQL spells it.
  std::string Canonical() const;

  bool negative = false;
  // With no zero at either end, and so empty for zero.
  std::string digits;
  int64_t exponent = 0;

  bool has_mark = false;
  // The last byte of what stands between groups, or zero.
  char group_separator = 0;
  bool has_exponent = false;
  // As in 12E3, which is as likely to be a part number.
  bool has_bare_exponent = false;
  // A leading zero or plus sign, as postcodes and phone numbers have.
  bool is_padded = false;
  // Whether SQL reads the text as it stands.
  bool is_canonical = false;
};

// NaN and the infinities.
bool IsNonFinite(std::string_view text);

}  // namespace fulmar::sql
