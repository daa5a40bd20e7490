#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace fulmar::copy {

struct FileCopy;

// Gathers files that are written but not yet durable, so that one sync serves thousands. Thread-safe.
class SyncBatcher {
 public:
  using Batch = std::vector<std::shared_ptr<FileCopy>>;

  // `flush` is called on one other thread, when a batch is large or a second old. It must not throw.
  explicit SyncBatcher(std::function<void(Batch&)> flush);

  // Waits while two batches' worth are held.
  void Add(std::shared_ptr<FileCopy> file);
  // Returns once all that was added has been flushed.
  void Drain();

 private:
  void Run(const std::stop_token& stop);

  std::function<void(Batch&)> flush_;
  std::mutex mutex_;
  std::condition_variable_any is_due_;
  std::condition_variable has_flushed_;
  Batch held_;
  bool is_flushing_ = false;
  bool is_draining_ = false;
  std::jthread thread_;
};

}  // namespace fulmar::copy
