#pragma once

#include <chrono>
#include <cstdint>

namespace fulmar {

// Since 1970.
inline int64_t NowMicroseconds() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

// Never below zero, though the moment may be by another machine's clock.
inline double SecondsSince(int64_t microseconds) {
  const int64_t passed = NowMicroseconds() - microseconds;
  return passed > 0 ? std::chrono::duration<double>(std::chrono::microseconds(passed)).count() : 0;
}

}  // namespace fulmar
