#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>

namespace fulmar::copy::yarn {

// Keeps submissions away from a queue that is full. Thread-safe: the jobs of a process share one for each queue.
//
// While it is closed, submissions go ahead side by side. One that finds the queue full opens it, and all wait. After a
// pause, one of them goes ahead as a probe. If that succeeds the breaker closes, and if not the pause doubles.
class CircuitBreaker {
 public:
  enum class State : uint8_t { kClosed, kOpen, kProbing };

  struct Pauses {
    std::chrono::milliseconds first{1000};
    std::chrono::milliseconds longest{60'000};
  };

  CircuitBreaker() = default;
  explicit CircuitBreaker(Pauses pauses) : pauses_(pauses) {}

  // Calls `submit` until it throws no sqlstate::kTooBusy. Throws that after `patience`, and kCancelled on a stop.
  void Run(const std::function<void()>& submit, std::chrono::seconds patience, const std::stop_token& stop);
  State Current() const;

 private:
  using Clock = std::chrono::steady_clock;

  // Returns whether the caller is the probe.
  bool AwaitTurn(Clock::time_point deadline, const std::stop_token& stop);
  void Open(bool was_probe, const std::string& reason);
  void EndProbe(State next);

  Pauses pauses_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  State state_ = State::kClosed;
  std::string reason_;
  std::chrono::milliseconds pause_{};
  Clock::time_point next_probe_;
};

}  // namespace fulmar::copy::yarn
