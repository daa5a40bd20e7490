#include "sql/load/moment_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <duckdb/function/scalar/strftime_format.hpp>
#include <utility>

#include "base/error.h"

namespace fulmar::sql {
namespace {

constexpr size_t kNanosecondDigits = 9;
constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                   "may",       "june",     "july",     "august",
                                                   "september", "october",  "november", "december"};

// Takes a number of `fewest` to `most` digits from the front of the text.
bool TakeNumber(std::string_view& text, size_t fewest, size_t most, int& number) {
  size_t count = 0;
  for (number = 0; count < most && count < text.size() && IsDigit(text[count]); ++count) {
    number = number * 10 + (text[count] - '0');
  }
  text.remove_prefix(count);
  return count >= fewest;
}

bool TakeMonthName(std::string_view& text, int& month) {
  const auto* found = std::ranges::find_if(
      kMonths, [&](std::string_view name) { return Skip(text, name) || Skip(text, name.substr(0, 3)); });
  month = static_cast<int>(found - kMonths.begin()) + 1;
  return found != kMonths.end();
}

bool TakeYear(std::string_view& text, MomentText& moment) {
  const size_t before = text.size();
  if (!TakeNumber(text, 2, 4, moment.year)) return false;
  moment.has_short_year = before - text.size() == 2;
  return before - text.size() != 3;
}

// 2024-01-31, 2024/1/31 or 2024.01.31.
bool TakeYearFirst(std::string_view& text, MomentText& moment) {
  if (!TakeNumber(text, 4, 4, moment.year) || text.empty()) return false;
  const std::string_view separator = text.substr(0, 1);
  moment.is_canonical = separator == "-";
  // With points, single digits are more likely to be a version, such as 2024.1.3.
  const size_t fewest = separator == "." ? 2 : 1;
  return (Skip(text, "-") || Skip(text, "/") || Skip(text, ".")) && TakeNumber(text, fewest, 2, moment.month) &&
         Skip(text, separator) && TakeNumber(text, fewest, 2, moment.day);
}

// 31/01/2024, 1/31/2024, 31-01-2024, 31.01.2024, 31 Jan 2024 or 31-Jan-2024.
bool TakeYearLast(std::string_view& text, MomentText& moment) {
  const size_t before = text.size();
  if (!TakeNumber(text, 1, 2, moment.day) || text.empty()) return false;
  const std::string_view separator = text.substr(0, 1);
  if (!(Skip(text, "/") || Skip(text, "-") || Skip(text, ".") || Skip(text, " "))) return false;
  if (TakeMonthName(text, moment.month)) return Skip(text, separator) && TakeYear(text, moment);
  if (separator == " " || !TakeNumber(text, 1, 2, moment.month) || !Skip(text, separator) || !TakeYear(text, moment)) {
    return false;
  }
  // Dates with points have the day first in every country that writes them so.
  moment.has_open_order = separator != ".";
  return !moment.has_short_year || separator == "/" || before - text.size() == std::string_view("31.01.24").size();
}

// Jan 31, 2024 or January 31 2024.
bool TakeMonthFirst(std::string_view& text, MomentText& moment) {
  return TakeMonthName(text, moment.month) && Skip(text, " ") && TakeNumber(text, 1, 2, moment.day) &&
         (Skip(text, ", ") || Skip(text, " ")) && TakeNumber(text, 4, 4, moment.year);
}

bool TakeFraction(std::string_view& text, MomentText& moment) {
  const std::string_view digits = TakeDigits(text);
  for (size_t place = 0; place < kNanosecondDigits; ++place) {
    moment.nanosecond = moment.nanosecond * 10 + (place < digits.size() ? digits[place] - '0' : 0);
  }
  return !digits.empty() && digits.find_first_not_of('0', kNanosecondDigits) == std::string_view::npos;
}

// Z, UTC, +01, +0100 or +01:00.
bool TakeOffset(std::string_view& text, MomentText& moment) {
  moment.is_canonical &= text == "Z";
  moment.offset_seconds = 0;
  if (Skip(text, "z") || Skip(text, " utc") || Skip(text, " gmt")) return true;
  Skip(text, " ");
  const bool negative = Skip(text, "-");
  int hours = 0;
  int minutes = 0;
  if (!(negative || Skip(text, "+")) || !TakeNumber(text, 2, 2, hours)) return false;
  if ((Skip(text, ":") || !text.empty()) && !TakeNumber(text, 2, 2, minutes)) return false;
  moment.offset_seconds = (hours * 60 + minutes) * (negative ? -60 : 60);
  return hours < 16 && minutes < 60;
}

bool TakeTime(std::string_view& text, MomentText& moment) {
  if (!TakeNumber(text, 1, 2, moment.hour) || !Skip(text, ":") || !TakeNumber(text, 2, 2, moment.minute)) return false;
  moment.has_time = true;
  moment.has_seconds = Skip(text, ":");
  moment.is_canonical &= moment.has_seconds;
  if (moment.has_seconds &&
      (!TakeNumber(text, 2, 2, moment.second) || (Skip(text, ".") && !TakeFraction(text, moment)))) {
    return false;
  }
  const bool afternoon = Skip(text, " pm") || Skip(text, "pm");
  if (afternoon || Skip(text, " am") || Skip(text, "am")) {
    if (moment.hour < 1 || moment.hour > 12) return false;
    moment.hour = moment.hour % 12 + (afternoon ? 12 : 0);
    moment.is_canonical = false;
  }
  return moment.hour < 24 && moment.minute < 60 && moment.second < 60 && (text.empty() || TakeOffset(text, moment));
}

bool TakeTimeAfterDate(std::string_view& text, MomentText& moment) {
  if (text.empty()) return true;
  moment.is_canonical &= text.front() == 'T' || text.front() == ' ';
  return (Skip(text, "t") || Skip(text, ", ") || Skip(text, " ")) && TakeTime(text, moment);
}

std::optional<MomentText> ReadUsualSpelling(std::string_view text) {
  for (const auto take_date : {TakeYearFirst, TakeYearLast, TakeMonthFirst}) {
    MomentText moment{.has_date = true};
    std::string_view rest = text;
    if (!take_date(rest, moment)) continue;
    const bool exists = moment.InOrder(DateOrder::kDayFirst) || moment.InOrder(DateOrder::kMonthFirst);
    if (exists && TakeTimeAfterDate(rest, moment) && rest.empty()) return moment;
    return std::nullopt;
  }
  MomentText moment;
  if (TakeTime(text, moment) && text.empty()) return moment;
  return std::nullopt;
}

// Where the pattern first has one of these specifiers.
size_t FindSpecifier(std::string_view pattern, std::string_view letters) {
  for (size_t at = pattern.find('%'); at != std::string_view::npos; at = pattern.find('%', at + 2)) {
    const size_t letter = pattern.find_first_not_of('-', at + 1);
    if (letter != std::string_view::npos && letters.find(pattern[letter]) != std::string_view::npos) return at;
  }
  return std::string_view::npos;
}

}  // namespace

std::optional<MomentText> MomentText::InOrder(DateOrder order) const {
  MomentText moment = *this;
  if (has_open_order && order == DateOrder::kMonthFirst) std::swap(moment.day, moment.month);
  moment.has_open_order = false;
  const auto date = std::chrono::year(year) / moment.month / moment.day;
  if (has_date && !date.ok()) return std::nullopt;
  return moment;
}

std::string MomentText::Canonical() const {
  std::string text = has_date ? fmt::format("{:04}-{:02}-{:02}{}", year, month, day, has_time ? " " : "") : "";
  if (has_time) text += fmt::format("{:02}:{:02}:{:02}", hour, minute, second);
  if (nanosecond != 0) text += fmt::format(".{:09}", nanosecond);
  if (offset_seconds) {
    const int minutes = std::abs(*offset_seconds) / 60;
    text += fmt::format("{}{:02}:{:02}", *offset_seconds < 0 ? '-' : '+', minutes / 60, minutes % 60);
  }
  return text;
}

MomentReader::MomentReader(const std::string& pattern) {
  if (pattern.empty()) return;
  constexpr size_t kAbsent = std::string_view::npos;
  auto parsed = std::make_shared<duckdb::StrpTimeFormat>();
  std::string error = duckdb::StrTimeFormat::ParseFormatSpecifier(pattern, *parsed);
  if (error.empty() && FindSpecifier(pattern, "YyG") == kAbsent) error = "it has no year";
  if (error.empty() && FindSpecifier(pattern, "Z") != kAbsent) error = "names of time zones can't be read";
  if (!error.empty()) {
    throw Error(sqlstate::kBadParameter, "--date-format {} is not a pattern such as %d/%m/%Y: {}", pattern, error);
  }
  pattern_ = std::move(parsed);
  pattern_has_offset_ = FindSpecifier(pattern, "z") != kAbsent;
  pattern_has_time_ = pattern_has_offset_ || FindSpecifier(pattern, "HI") != kAbsent;
  const size_t day = FindSpecifier(pattern, "d");
  const size_t month = FindSpecifier(pattern, "m");
  if (std::max(day, month) < FindSpecifier(pattern, "Yy")) {
    order_ = day < month ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
}

std::optional<MomentText> MomentReader::Read(std::string_view text) const {
  duckdb::StrpTimeFormat::ParseResult parsed{};
  if (pattern_ == nullptr || !pattern_->Parse(text.data(), text.size(), parsed, /*strict=*/true) || parsed.is_special) {
    return ReadUsualSpelling(text);
  }
  const auto [year, month, day, hour, minute, second, nanosecond, offset] = std::to_array(parsed.data);
  MomentText moment{.has_date = true, .year = year, .month = month, .day = day};
  moment.has_time = moment.has_seconds = pattern_has_time_;
  moment.hour = hour;
  moment.minute = minute;
  moment.second = second;
  moment.nanosecond = nanosecond;
  if (pattern_has_offset_) moment.offset_seconds = offset;
  return moment.InOrder(order_);
}

}  // namespace fulmar::sql
