#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <stop_token>

#include "store/errors.h"

namespace fulmar::store {

struct RetryPolicy {
  unsigned attempts = 10;
  std::chrono::milliseconds first_pause{50};
  std::chrono::milliseconds longest_pause{15'000};
  // A request that moves no byte for this long has failed.
  std::chrono::seconds stall{60};
};

// Decides whether a failed request is tried again, and counts the retries. Thread-safe.
class Retrier {
 public:
  explicit Retrier(RetryPolicy policy = {}, std::stop_token stop = {}) : policy_(policy), stop_(std::move(stop)) {}

  // Calls `request` until it throws no kUnavailable, or the attempts are used up.
  template <typename Request>
  auto Run(Request&& request) {
    for (unsigned failures = 1;; ++failures) {
      try {
        return request();
      } catch (const Error& error) {
        if (error.State() != kUnavailable || !PauseAfter(failures)) throw;
      }
    }
  }

  // False if that many failures are the last. Otherwise waits for a random time that doubles with each failure.
  // Throws sqlstate::kCancelled once a stop is requested.
  bool PauseAfter(unsigned failures);
  void ThrowIfStopped() const;

  const RetryPolicy& Policy() const { return policy_; }
  uint64_t Retries() const { return retries_; }

 private:
  RetryPolicy policy_;
  std::stop_token stop_;
  std::atomic<uint64_t> retries_ = 0;
};

}  // namespace fulmar::store
