#include "base/in_parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace fulmar {

void InParallel(size_t count, const std::function<void(size_t)>& action, size_t threads) {
  std::atomic<size_t> next = 0;
  const auto pull = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) action(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(count, threads)) helpers.push_back(std::async(std::launch::async, pull));
  pull();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace fulmar
