#include "base/alarm_clock.h"

namespace fulmar {

AlarmClock::Alarm::Alarm(AlarmClock& clock, TimePoint deadline, std::function<void()> action) : clock_(clock) {
  const std::scoped_lock lock(clock_.mutex_);
  key_ = {deadline, ++clock_.alarms_set_};
  clock_.actions_.emplace(key_, std::move(action));
  // Nearly every alarm is removed long before it is due, so the thread is disturbed only if it would oversleep.
  if (deadline < clock_.wake_time_) {
    clock_.wake_time_ = deadline;
    clock_.changed_.notify_one();
  }
}

AlarmClock::Alarm::~Alarm() {
  const std::scoped_lock lock(clock_.mutex_);
  clock_.actions_.erase(key_);
}

AlarmClock::AlarmClock() : thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void AlarmClock::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    while (!actions_.empty() && actions_.begin()->first.first <= std::chrono::steady_clock::now()) {
      actions_.extract(actions_.begin()).mapped()();
    }
    const TimePoint next = actions_.empty() ? TimePoint::max() : actions_.begin()->first.first;
    wake_time_ = next;
    const auto is_changed = [&] { return wake_time_ != next; };
    // A wait until the end of time overflows in the standard library, and returns at once.
    if (actions_.empty()) {
      changed_.wait(lock, stop, is_changed);
    } else {
      changed_.wait_until(lock, stop, next, is_changed);
    }
  }
}

}  // namespace fulmar
