#include "format/distinct_sketch.h"

#include <algorithm>
#include <cmath>

namespace fulmar::format {

void DistinctSketch::Merge(const DistinctSketch& other) {
  for (size_t i = 0; i < registers.size(); ++i) registers[i] = std::max(registers[i], other.registers[i]);
}

uint64_t DistinctSketch::Estimate() const {
  const auto size = static_cast<double>(registers.size());
  double harmonic = 0;
  for (const uint8_t rank : registers) harmonic += 1 / static_cast<double>(uint64_t{1} << std::min<int>(rank, 62));
  double estimate = 0.7213 / (1 + 1.079 / size) * size * size / harmonic;
  // With few values, counting the empty registers is the better estimator.
  const auto empty = static_cast<double>(std::ranges::count(registers, 0));
  if (estimate <= 2.5 * size && empty > 0) estimate = size * std::log(size / empty);
  return static_cast<uint64_t>(std::llround(std::min(estimate, 1e18)));
}

}  // namespace fulmar::format
