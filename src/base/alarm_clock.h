#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace fulmar {

// Runs brief actions at their deadlines, on one thread of its own. Thread-safe. It outlives its alarms.
class AlarmClock {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  // Once an alarm has been destroyed, its action is not running and never will.
  class Alarm {
   public:
    Alarm(AlarmClock& clock, TimePoint deadline, std::function<void()> action);
    ~Alarm();

    Alarm(const Alarm&) = delete;
    Alarm& operator=(const Alarm&) = delete;

   private:
    AlarmClock& clock_;
    std::pair<TimePoint, uint64_t> key_;
  };

  AlarmClock();

 private:
  void Run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::pair<TimePoint, uint64_t>, std::function<void()>> actions_;
  uint64_t alarms_set_ = 0;
  TimePoint wake_time_ = TimePoint::max();
  std::jthread thread_;
};

}  // namespace fulmar
