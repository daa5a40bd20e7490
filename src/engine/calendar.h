#pragma once

#include <cstdint>

namespace fulmar::engine {

// Over 500,000 years on either side of 1970. Beyond it the arithmetic below leaves 32 bits.
inline constexpr int64_t kMaxCalendarDays = 200'000'000;

struct CivilDate {
  int32_t year;
  uint32_t month;
  uint32_t day;
};

// The Gregorian date that many days from 1970. It has no branches and stays in 32 bits, so that loops over it
// vectorise.
inline CivilDate ToCivil(int64_t days) {
  // Counting from a 1 March that begins a 400-year era puts each leap day at the end of its year.
  constexpr uint32_t kEraDays = 146'097;
  constexpr uint32_t kErasBack = 1'400;
  constexpr uint32_t kMarchOfYearZeroTo1970 = 719'468;
  const uint32_t count = static_cast<uint32_t>(days) + kMarchOfYearZeroTo1970 + kErasBack * kEraDays;
  const uint32_t century = (4 * count + 3) / kEraDays;
  const uint32_t quarter_days = (4 * count + 3) % kEraDays | 3;
  const uint32_t day_of_year = quarter_days % 1461 / 4;
  const uint32_t months_from_march = (5 * day_of_year + 2) / 153;
  const uint32_t in_next_year = months_from_march >= 10 ? 1 : 0;
  return {static_cast<int32_t>(100 * century + quarter_days / 1461 + in_next_year - 400 * kErasBack),
          months_from_march + 3 - 12 * in_next_year, day_of_year - (153 * months_from_march + 2) / 5 + 1};
}

inline int64_t FloorDivide(int64_t dividend, int64_t positive_divisor) {
  return dividend / positive_divisor - (dividend % positive_divisor < 0 ? 1 : 0);
}

}  // namespace fulmar::engine
