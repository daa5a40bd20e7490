#include "sql/monitoring/counter.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fulmar::sql {
namespace {

std::span<const Reading> FiniteInOrder(std::span<Reading> readings) {
  const auto others = std::ranges::partition(readings, [](const Reading& each) { return std::isfinite(each.value); });
  readings = readings.first(readings.size() - others.size());
  // Readings of one instant ascend, so that they never look like a reset.
  std::ranges::sort(readings, {}, [](const Reading& each) { return std::pair(each.place, each.value); });
  return readings;
}

double TotalRise(std::span<const Reading> readings) {
  double total = 0;
  for (size_t i = 1; i < readings.size(); ++i) total += CounterRise(readings[i - 1].value, readings[i].value);
  return total;
}

}  // namespace

std::optional<double> Increase(std::span<Reading> readings) {
  const std::span<const Reading> ordered = FiniteInOrder(readings);
  return ordered.size() < 2 ? std::nullopt : std::optional(TotalRise(ordered));
}

std::optional<double> Rate(std::span<Reading> readings) {
  const std::span<const Reading> ordered = FiniteInOrder(readings);
  if (ordered.empty() || ordered.front().place == ordered.back().place) return std::nullopt;
  return TotalRise(ordered) / ((ordered.back().place - ordered.front().place) / kMicrosecondsPerSecond);
}

}  // namespace fulmar::sql
