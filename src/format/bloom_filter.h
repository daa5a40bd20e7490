#pragma once

#include <cstdint>

// A Bloom filter of 64-bit words. A key sets six bits of one word, so a test costs one load. At 12 bits a key, about
// one absent key in a hundred passes.
namespace fulmar::format::bloom {

inline uint64_t WordCount(uint64_t distinct_keys) { return distinct_keys * 12 / 64 + 1; }

inline uint64_t WordOf(uint64_t hash, uint64_t word_count) { return (hash >> 36) * word_count >> 28; }

inline uint64_t BitsOf(uint64_t hash) {
  uint64_t bits = 0;
  for (int shift = 0; shift < 36; shift += 6) bits |= uint64_t{1} << (hash >> shift & 63);
  return bits;
}

inline bool Has(uint64_t word, uint64_t bits) { return (word & bits) == bits; }

}  // namespace fulmar::format::bloom
