#include "store/retrier.h"

#include <algorithm>
#include <random>

#include "base/pause.h"

namespace fulmar::store {

bool Retrier::PauseAfter(unsigned failures) {
  ThrowIfStopped();
  if (failures >= policy_.attempts) return false;
  ++retries_;
  const auto longest =
      std::min(policy_.first_pause * (int64_t{1} << std::min(failures - 1, 20U)), policy_.longest_pause);
  thread_local std::minstd_rand random(std::random_device{}());
  const std::chrono::milliseconds pause(std::uniform_int_distribution(longest.count() / 2, longest.count())(random));
  Pause(pause, stop_);
  ThrowIfStopped();
  return true;
}

void Retrier::ThrowIfStopped() const {
  if (stop_.stop_requested()) throw Error(sqlstate::kCancelled, "stopped on request");
}

}  // namespace fulmar::store
