#include "copy/yarn/circuit_breaker.h"

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/log.h"

namespace fulmar::copy::yarn {

void CircuitBreaker::Run(const std::function<void()>& submit, std::chrono::seconds patience,
                         const std::stop_token& stop) {
  const Clock::time_point deadline = Clock::now() + patience;
  while (true) {
    const bool is_probe = AwaitTurn(deadline, stop);
    try {
      submit();
      if (is_probe) EndProbe(State::kClosed);
      return;
    } catch (const std::exception& failure) {
      const auto* error = dynamic_cast<const Error*>(&failure);
      if (error != nullptr && error->State() == sqlstate::kTooBusy) {
        Open(is_probe, error->what());
        continue;
      }
      // That says nothing about the queue, so another may probe at once.
      if (is_probe) EndProbe(State::kOpen);
      throw;
    }
  }
}

CircuitBreaker::State CircuitBreaker::Current() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

bool CircuitBreaker::AwaitTurn(Clock::time_point deadline, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (true) {
    if (stop.stop_requested()) throw Error(sqlstate::kCancelled, "interrupted; nothing was submitted");
    if (state_ == State::kClosed) return false;
    const Clock::time_point now = Clock::now();
    if (now >= deadline) throw Error(sqlstate::kTooBusy, "gave up waiting for room: {}", reason_);
    if (state_ == State::kOpen && now >= next_probe_) {
      state_ = State::kProbing;
      return true;
    }
    const State seen = state_;
    // A copy, since the wait reads it without the lock.
    const Clock::time_point waking = seen == State::kOpen ? std::min(deadline, next_probe_) : deadline;
    changed_.wait_until(lock, stop, waking, [&] { return state_ != seen; });
  }
}

void CircuitBreaker::Open(bool was_probe, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (!was_probe && state_ != State::kClosed) return;
  pause_ = was_probe ? std::min(pause_ * 2, pauses_.longest) : pauses_.first;
  // The jitter keeps separate processes, each with its own breaker, from probing in step.
  std::random_device random;
  const std::chrono::milliseconds pause(
      std::uniform_int_distribution<int64_t>(pause_.count() / 2, pause_.count())(random));
  next_probe_ = Clock::now() + pause;
  state_ = State::kOpen;
  reason_ = reason;
  Log(LogLevel::kWarning, "{}; pausing submissions for {:.1f} s", reason, std::chrono::duration<double>(pause).count());
  changed_.notify_all();
}

void CircuitBreaker::EndProbe(State next) {
  const std::scoped_lock lock(mutex_);
  state_ = next;
  if (next == State::kClosed) Log(LogLevel::kInfo, "the queue has room again");
  changed_.notify_all();
}

}  // namespace fulmar::copy::yarn
