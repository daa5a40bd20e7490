#include "copy/sync_batcher.h"

#include <chrono>
#include <utility>

namespace fulmar::copy {
namespace {

constexpr size_t kBatchFiles = 8192;
// Bounds the work that a kill loses.
constexpr std::chrono::seconds kLongestWait{1};

}  // namespace

SyncBatcher::SyncBatcher(std::function<void(Batch&)> flush)
    : flush_(std::move(flush)), thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void SyncBatcher::Add(std::shared_ptr<FileCopy> file) {
  std::unique_lock lock(mutex_);
  has_flushed_.wait(lock, [&] { return held_.size() < 2 * kBatchFiles; });
  held_.push_back(std::move(file));
  if (held_.size() == kBatchFiles) is_due_.notify_one();
}

void SyncBatcher::Drain() {
  std::unique_lock lock(mutex_);
  is_draining_ = true;
  is_due_.notify_one();
  has_flushed_.wait(lock, [&] { return held_.empty() && !is_flushing_; });
  is_draining_ = false;
}

void SyncBatcher::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    is_due_.wait_for(lock, stop, kLongestWait, [&] { return held_.size() >= (is_draining_ ? 1 : kBatchFiles); });
    if (held_.empty()) continue;
    Batch batch = std::exchange(held_, {});
    is_flushing_ = true;
    has_flushed_.notify_all();
    lock.unlock();
    flush_(batch);
    batch.clear();
    lock.lock();
    is_flushing_ = false;
    has_flushed_.notify_all();
  }
}

}  // namespace fulmar::copy
