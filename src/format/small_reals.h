#pragma once

#include <bit>
#include <cstdint>

#include "format/block.h"

// Conversions between integers and doubles of magnitude below 2^51. They go through the bits of a sum, which vectorises
// on processors that have no instruction for converting 64-bit integers.
namespace fulmar::format {

inline constexpr int kSmallBits = 51;
// Adding this to a small double leaves the nearest integer in the low bits.
inline constexpr double kRounder = 0x1.8p52;

inline double SmallToReal(int64_t integer) {
  return std::bit_cast<double>(Advance(integer, std::bit_cast<uint64_t>(kRounder))) - kRounder;
}

inline int64_t RoundSmall(double real) {
  return static_cast<int64_t>(Distance(std::bit_cast<int64_t>(kRounder), std::bit_cast<int64_t>(real + kRounder)));
}

}  // namespace fulmar::format
