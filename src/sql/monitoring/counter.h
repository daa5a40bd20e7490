#pragma once

#include <optional>
#include <span>

// The arithmetic of counters, which only go up until they are reset to zero.
namespace fulmar::sql {

inline constexpr double kMicrosecondsPerSecond = 1e6;

// What was counted between one reading and the next. A fall is a reset, so all of the later value is new.
inline double CounterRise(double earlier, double later) { return later < earlier ? later : later - earlier; }

struct Reading {
  // Where it was taken. For a counter, microseconds since 1970, which a double holds exactly until the year 2255.
  double place = 0;
  double value = 0;
};

// Both take the readings of one counter in any order, and reorder them. They pass over values that are not finite, and
// give nothing unless two are left.
std::optional<double> Increase(std::span<Reading> readings);
// For each second between the first reading and the last.
std::optional<double> Rate(std::span<Reading> readings);

}  // namespace fulmar::sql
