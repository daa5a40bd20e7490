#include "copy/stage.h"

#include <system_error>

namespace fulmar::copy {

Stage::~Stage() {
  Drain();
  const std::scoped_lock lock(mutex_);
  is_closing_ = true;
  has_work_.notify_all();
}

void Stage::Push(Work work, size_t weight) {
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [&] { return weight_ < capacity_; });
  weight_ += weight;
  queue_.push_back({std::move(work), weight});
  Wake();
}

void Stage::PushAhead(Work work) {
  const std::scoped_lock lock(mutex_);
  ahead_.push_back({std::move(work), 0});
  Wake();
}

void Stage::PushOrRun(Work work) {
  if (const std::scoped_lock lock(mutex_); weight_ < capacity_) {
    ++weight_;
    ahead_.push_front({std::move(work), 1});
    Wake();
    return;
  }
  work();
}

void Stage::Drain() {
  std::unique_lock lock(mutex_);
  is_idle_.wait(lock, [&] { return unfinished_ == 0; });
}

void Stage::Wake() {
  ++unfinished_;
  has_work_.notify_one();
  if (unfinished_ <= threads_.size() || threads_.size() >= most_threads_) return;
  try {
    threads_.emplace_back([this] { Pull(); });
  } catch (const std::system_error&) {
    // The threads that there are will do the work.
    if (threads_.empty()) std::terminate();
  }
}

void Stage::Pull() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return is_closing_ || !ahead_.empty() || !queue_.empty(); });
    if (is_closing_) return;
    std::deque<Item>& items = ahead_.empty() ? queue_ : ahead_;
    Item item = std::move(items.front());
    items.pop_front();
    weight_ -= item.weight;
    // Waking those who push only when there is much room spares a switch of threads for each item.
    if (weight_ <= capacity_ / 2) has_room_.notify_all();
    lock.unlock();
    item.work();
    item.work = nullptr;
    lock.lock();
    if (--unfinished_ == 0) is_idle_.notify_all();
  }
}

}  // namespace fulmar::copy
