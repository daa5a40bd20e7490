#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "engine/scan.h"

namespace fulmar::engine {

// Runs a scan into one Aggregation or TopN on however many threads join in, whenever they do. No thread waits for
// another, so the threads can be those of any pool. Thread-safe.
template <typename Worker>
class ParallelRun {
 public:
  // Consumes morsels until none is left. The one call that finishes last gets the merged result, and the others null.
  std::unique_ptr<Worker> Join(Scan& scan, std::unique_ptr<Worker> worker) {
    {
      const std::scoped_lock lock(mutex_);
      if (is_finished_) return nullptr;
      ++active_;
    }
    ScanCursor cursor(scan);
    worker->Consume(cursor);
    // Merging outside the lock lets many workers merge in pairs at once.
    std::unique_lock lock(mutex_);
    while (const std::unique_ptr<Worker> other = std::move(waiting_)) {
      lock.unlock();
      worker->Merge(*other);
      lock.lock();
    }
    is_finished_ = --active_ == 0;
    if (is_finished_) return worker;
    waiting_ = std::move(worker);
    return nullptr;
  }

 private:
  std::mutex mutex_;
  size_t active_ = 0;
  bool is_finished_ = false;
  std::unique_ptr<Worker> waiting_;
};

}  // namespace fulmar::engine
