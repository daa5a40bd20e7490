#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <stop_token>

namespace fulmar::copy {

// One limit on the bytes a second of all who share it. Thread-safe.
class Bandwidth {
 public:
  explicit Bandwidth(double bytes_per_second) : bytes_per_second_(bytes_per_second) {}

  // Waits until `bytes` more are within the limit, or a stop is requested, and returns the time waited.
  std::chrono::nanoseconds Take(uint64_t bytes, const std::stop_token& stop);
  // How much to move between calls, so that a connection never stands idle for long.
  uint64_t StepBytes() const;
  void SetRate(double bytes_per_second) { bytes_per_second_ = bytes_per_second; }

 private:
  std::atomic<double> bytes_per_second_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point paid_until_ = std::chrono::steady_clock::now();
};

}  // namespace fulmar::copy
