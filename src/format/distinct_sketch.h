#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace fulmar::format {

// A HyperLogLog estimate of the number of distinct values, with a standard error of 6.5%.
struct DistinctSketch {
  static constexpr int kIndexBits = 8;

  void Add(uint64_t hash) {
    const auto rank = static_cast<uint8_t>(std::countl_zero((hash << kIndexBits) | 1U) + 1);
    uint8_t& slot = registers[hash >> (64 - kIndexBits)];
    if (rank > slot) slot = rank;
  }
  void Merge(const DistinctSketch& other);
  uint64_t Estimate() const;

  bool operator==(const DistinctSketch&) const = default;

  std::array<uint8_t, size_t{1} << kIndexBits> registers{};
};

}  // namespace fulmar::format
