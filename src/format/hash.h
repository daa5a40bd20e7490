#pragma once

#include <cstdint>
#include <string_view>

#include "format/value_set.h"

// Bloom filters and distinct sketches store what these return, so they are part of the format.
namespace fulmar::format {

// The finaliser of SplitMix64.
inline uint64_t HashInteger(int64_t value) {
  uint64_t hash = static_cast<uint64_t>(value) + 0x9E3779B97F4A7C15;
  hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9;
  hash = (hash ^ hash >> 27) * 0x94D049BB133111EB;
  return hash ^ hash >> 31;
}

// XXH3, 64 bits, no seed.
uint64_t HashBytes(std::string_view bytes);

uint64_t HashKey(const Key& key);

}  // namespace fulmar::format
