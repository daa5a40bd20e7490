#pragma once

#include <cstdint>

#include "format/block.h"

// Up to a block of unsigned numbers of `width` bits each, 1 to 32, in 32 interleaved lanes. Number i is in lane i % 32,
// at bit (i / 32) * width of that lane's stream, and word w of a lane is word w * 32 + lane of the whole. So a vector
// of any size unpacks consecutive numbers with one shift, and one number is reached with at most two loads.
namespace fulmar::format {

inline constexpr size_t kLanes = 32;

inline size_t PackedWords(size_t count, unsigned width) {
  return ((count + kLanes - 1) / kLanes * width + 31) / 32 * kLanes;
}

struct PackedBits {
  uint32_t At(size_t index) const {
    const size_t bit = index / kLanes * width;
    const uint32_t* word = words + bit / 32 * kLanes + index % kLanes;
    const uint64_t pair = word[0] | uint64_t{word[bit % 32 + width > 32 ? kLanes : 0]} << 32;
    return static_cast<uint32_t>(pair >> (bit % 32) & ((uint64_t{1} << width) - 1));
  }

  const uint32_t* words = nullptr;
  size_t count = 0;
  unsigned width = 0;
};

// Packs bits [shift, shift + width) of each value's distance from `base` into PackedWords(count, width) zeroed words.
void Pack(const int64_t* values, size_t count, int64_t base, unsigned shift, unsigned width, uint32_t* words);

// out[i] = base + number i. These write up to the next multiple of kLanes.
void Unpack(PackedBits packed, uint32_t base, uint32_t* out);
void Unpack(PackedBits packed, int64_t base, int64_t* out);
// out[i] += number i << 32.
void AddUpperHalves(PackedBits packed, int64_t* out);

// Keeps the rows whose number is from `low` to `high`.
void KeepBetween(PackedBits packed, uint32_t low, uint32_t high, RowMask& mask);

// The sum of the numbers in `mask`, or of all of them when it is null.
uint64_t SumPacked(PackedBits packed, const RowMask* mask);

}  // namespace fulmar::format
