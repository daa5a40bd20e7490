#pragma once

#include <chrono>
#include <cstdint>
#include <deque>

namespace fulmar::replicate {

struct LagFigures {
  // In seconds, over the window.
  double median = 0;
  double p99 = 0;
  double p999 = 0;
  double highest = 0;
  // Since the start.
  uint64_t changes = 0;
  uint64_t over_objective = 0;
};

// The lags of the last 100,000 changes, for 15 minutes at most. Not thread-safe.
class LagWindow {
 public:
  using Clock = std::chrono::steady_clock;

  explicit LagWindow(double objective_seconds) : objective_seconds_(objective_seconds) {}

  void Add(double seconds, Clock::time_point now);
  LagFigures Figures(Clock::time_point now) const;

 private:
  struct Sample {
    double seconds = 0;
    Clock::time_point time;
  };

  double objective_seconds_;
  std::deque<Sample> samples_;
  LagFigures totals_;
};

}  // namespace fulmar::replicate
