#pragma once

#include <atomic>
#include <cstdint>

namespace fulmar {

// How well a cache does. Thread-safe.
struct HitCounts {
  void Count(bool is_hit) { (is_hit ? hits : misses).fetch_add(1, std::memory_order_relaxed); }

  std::atomic<uint64_t> hits = 0;
  std::atomic<uint64_t> misses = 0;
};

}  // namespace fulmar
