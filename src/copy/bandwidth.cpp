#include "copy/bandwidth.h"

#include <algorithm>
#include <condition_variable>

namespace fulmar::copy {
namespace {

// Unused time is saved up for no longer than this.
constexpr std::chrono::milliseconds kLongestBurst{100};
constexpr double kStepsPerSecond = 20;
constexpr double kLargestStepBytes = 1 << 20;

}  // namespace

std::chrono::nanoseconds Bandwidth::Take(uint64_t bytes, const std::stop_token& stop) {
  const std::chrono::duration<double> cost(static_cast<double>(bytes) / bytes_per_second_);
  std::unique_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  paid_until_ = std::max(paid_until_, now - kLongestBurst) + std::chrono::duration_cast<std::chrono::nanoseconds>(cost);
  const auto turn = paid_until_;
  if (turn <= now) return {};
  std::condition_variable_any().wait_until(lock, stop, turn, [] { return false; });
  return std::chrono::steady_clock::now() - now;
}

uint64_t Bandwidth::StepBytes() const {
  return static_cast<uint64_t>(std::clamp(bytes_per_second_ / kStepsPerSecond, 1.0, kLargestStepBytes));
}

}  // namespace fulmar::copy
