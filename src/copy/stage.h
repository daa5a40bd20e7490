#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace fulmar::copy {

// A bounded queue of work, and the threads that pull from it, which start as they are needed. Work must not throw.
// Thread-safe.
class Stage {
 public:
  using Work = std::function<void()>;

  Stage(unsigned threads, size_t capacity) : most_threads_(threads), capacity_(capacity) {}
  // Waits for all work.
  ~Stage();

  // Waits for room. `weight` is how much of the capacity the work takes.
  void Push(Work work, size_t weight = 1);
  // Goes before all that Push has queued, and never waits, so the stage's own work may call it.
  void PushAhead(Work work);
  // Goes first of all, or runs now on this thread if the queue is full. Work that adds work so goes depth first.
  void PushOrRun(Work work);
  // Returns when no work is queued or running.
  void Drain();

 private:
  struct Item {
    Work work;
    size_t weight;
  };

  void Wake();
  void Pull();

  const unsigned most_threads_;
  const size_t capacity_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::condition_variable is_idle_;
  std::deque<Item> ahead_;
  std::deque<Item> queue_;
  size_t weight_ = 0;
  size_t unfinished_ = 0;
  bool is_closing_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace fulmar::copy
