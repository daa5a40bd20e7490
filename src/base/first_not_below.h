#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace fulmar {

// The position of the first of the ascending values that is not below `key`. It has no branch to mispredict.
inline size_t FirstNotBelow(std::span<const int64_t> values, int64_t key) {
  if (values.empty()) return 0;
  size_t first = 0;
  for (size_t size = values.size(); size > 1; size -= size / 2)
    first += values[first + size / 2 - 1] < key ? size / 2 : 0;
  return first + static_cast<size_t>(values[first] < key);
}

}  // namespace fulmar
