#include "replicate/hive/in_parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace fulmar::replicate::hive {

void InParallel(size_t count, const std::function<void(size_t)>& action) {
  constexpr size_t kThreads = 8;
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
  while (helpers.size() + 1 < std::min(count, kThreads)) helpers.push_back(std::async(std::launch::async, pull));
  pull();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace fulmar::replicate::hive
