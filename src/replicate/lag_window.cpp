#include "replicate/lag_window.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace fulmar::replicate {
namespace {

constexpr size_t kMostSamples = 100'000;
constexpr std::chrono::minutes kLongestWindow{15};

}  // namespace

void LagWindow::Add(double seconds, Clock::time_point now) {
  if (samples_.size() == kMostSamples) samples_.pop_front();
  samples_.push_back({seconds, now});
  ++totals_.changes;
  totals_.over_objective += seconds > objective_seconds_ ? 1 : 0;
}

LagFigures LagWindow::Figures(Clock::time_point now) const {
  std::vector<double> lags;
  for (const Sample& sample : samples_) {
    if (now - sample.time <= kLongestWindow) lags.push_back(sample.seconds);
  }
  if (lags.empty()) return totals_;
  std::ranges::sort(lags);
  const auto at = [&](double share) {
    return lags[static_cast<size_t>(std::ceil(share * static_cast<double>(lags.size()))) - 1];
  };
  return {at(0.5), at(0.99), at(0.999), lags.back(), totals_.changes, totals_.over_objective};
}

}  // namespace fulmar::replicate
