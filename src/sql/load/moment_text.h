#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sql/load/spelling.h"

namespace duckdb {
struct StrpTimeFormat;
}

namespace fulmar::sql {

// A date, a time of day or both, as a file spells it.
struct MomentText {
  // Nothing if the date does not exist in that order. The order matters only when `has_open_order`.
  std::optional<MomentText> InOrder(DateOrder order) const;
  bool IsMidnight() const { return hour == 0 && minute == 0 && second == 0 && nanosecond == 0; }
  // As SQL spells it.
  std::string Canonical() const;

  bool has_date = false;
  int year = 0;
  int month = 0;
  int day = 0;
  // As in 01/02/2024. `day` then holds the first number and `month` the second.
  bool has_open_order = false;
  // As in 01/02/24, whose century and order are anyone's guess.
  bool has_short_year = false;

  bool has_time = false;
  bool has_seconds = false;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int nanosecond = 0;
  std::optional<int> offset_seconds;

  // Whether SQL reads the text as it stands.
  bool is_canonical = false;
};

// Reads ISO dates and times, the usual other spellings of them, and one spelling of the user's. Thread-safe.
class MomentReader {
 public:
  // `pattern` is one of strptime's, or empty. Throws if it is malformed.
  explicit MomentReader(const std::string& pattern);

  std::optional<MomentText> Read(std::string_view text) const;
  bool HasPattern() const { return pattern_ != nullptr; }
  // The order of day and month in the pattern.
  DateOrder Order() const { return order_; }

 private:
  std::shared_ptr<const duckdb::StrpTimeFormat> pattern_;
  bool pattern_has_time_ = false;
  bool pattern_has_offset_ = false;
  DateOrder order_ = DateOrder::kUnknown;
};

}  // namespace fulmar::sql
