#pragma once

#include <cstdint>
#include <string_view>

#include "base/letter_case.h"

namespace fulmar::sql {

enum class DecimalMark : uint8_t {
  // Neither 1.234 nor 1,234 can be read.
  kUnknown,
  // 1.234 has a decimal point, but 1,234 can't be read.
  kLikelyPoint,
  kPoint,
  kComma,
};

// Whether 01/02/2024 is in February or in January.
enum class DateOrder : uint8_t { kUnknown, kDayFirst, kMonthFirst };

// How one file writes the values that can be read in two ways.
struct Spelling {
  DecimalMark decimal_mark = DecimalMark::kUnknown;
  DateOrder date_order = DateOrder::kUnknown;
};

// Without the spaces and tabs at each end.
inline std::string_view Trimmed(std::string_view text) {
  const auto is_space = [](char letter) { return letter == ' ' || letter == '\t'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

inline bool IsDigit(char letter) { return letter >= '0' && letter <= '9'; }

// Whether two names are one in SQL, which ignores the case of ASCII letters.
inline bool EqualsIgnoringCase(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return false;
  for (size_t index = 0; index < left.size(); ++index) {
    if (AsciiLower(left[index]) != AsciiLower(right[index])) return false;
  }
  return true;
}

// Removes `prefix` from the front of `text` if it is there, in either case.
inline bool Skip(std::string_view& text, std::string_view prefix) {
  if (!EqualsIgnoringCase(text.substr(0, prefix.size()), prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Removes the digits at the front of `text`, and returns them.
inline std::string_view TakeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && IsDigit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

}  // namespace fulmar::sql
