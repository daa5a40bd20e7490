#include "sql/monitoring/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace fulmar::sql {

std::optional<double> HistogramQuantile(double quantile, std::span<const Reading> readings) {
  std::vector<Reading> buckets(readings.begin(), readings.end());
  // A scrape that meets an update can have fewer observations up to a higher bound.
  for (size_t i = 1; i < buckets.size(); ++i) buckets[i].value = std::max(buckets[i].value, buckets[i - 1].value);
  if (buckets.size() < 2 || !std::isinf(buckets.back().place) || buckets.back().value <= 0) return std::nullopt;
  const double rank = quantile * buckets.back().value;
  const auto upper = std::find_if(buckets.begin(), std::prev(buckets.end()),
                                  [&](const Reading& bucket) { return bucket.value >= rank && bucket.value > 0; });
  if (upper == buckets.begin() && upper->place <= 0) return upper->place;
  // The first bucket starts at zero, and the last has no width to spread over.
  const Reading lower = upper == buckets.begin() ? Reading() : *std::prev(upper);
  if (std::isinf(upper->place)) return lower.place;
  return lower.place + (upper->place - lower.place) * ((rank - lower.value) / (upper->value - lower.value));
}

double DistributionPlace(double number) {
  constexpr int kSignificantBits = 7;
  constexpr uint64_t kStep = uint64_t{1} << (std::numeric_limits<double>::digits - kSignificantBits);
  const auto truncated = [](uint64_t bits) { return std::bit_cast<double>(bits / kStep * kStep); };
  const auto bits = std::bit_cast<uint64_t>(number);
  const double nearest = truncated(bits + kStep / 2);
  // Adding zero makes -0 into 0.
  return (std::isfinite(nearest) ? nearest : truncated(bits)) + 0.0;
}

std::optional<double> DistributionQuantile(double quantile, std::span<const Reading> readings) {
  double total = 0;
  for (const Reading& reading : readings) total += reading.value;
  double so_far = 0;
  for (const Reading& reading : readings) {
    so_far += reading.value;
    // Shares are compared, since a product such as 0.07 * 100 can round to above the count that it means.
    if (so_far / total >= quantile) return reading.place;
  }
  return std::nullopt;
}

}  // namespace fulmar::sql
