#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>

#include "table/rewrite.h"

namespace fulmar::table {

// Lets one thread at a time do a long piece of work that runs both in the background and on request. Thread-safe.
class Turns {
 public:
  // Waits for a turn, calling `pace` meanwhile so that it can throw, and runs `work`.
  void Request(const Pace& pace, const std::function<void()>& work);

  // Runs `work`, or throws sqlstate::kConflict if a request is waiting or running. `work` is given a `pace` that does
  // nothing while one waits.
  void Offer(const Pace& pace, const std::function<void(const Pace&)>& work);

  // Whether a request is waiting.
  bool IsRequested() const;

 private:
  class Turn;

  mutable std::mutex mutex_;
  std::condition_variable turn_ended_;
  bool is_taken_ = false;
  size_t waiting_ = 0;
};

}  // namespace fulmar::table
