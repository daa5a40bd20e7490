#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>

#include "base/priority.h"

namespace fulmar {

// Runs each task at once, on an idle thread or else a new one, so that a long task delays no other. A thread ends
// when it has been idle for a while. Callers bound the number of tasks. Thread-safe.
class ElasticPool {
 public:
  // Threads that call Run must be of normal priority, since new threads inherit theirs.
  // With `most_threads` busy, tasks wait in line.
  explicit ElasticPool(Priority priority = Priority::kNormal, size_t most_threads = SIZE_MAX)
      : priority_(priority), most_threads_(most_threads) {}
  // Waits for all tasks.
  ~ElasticPool();

  // The task must not throw. If the system refuses a new thread, it waits for a running one.
  void Run(std::function<void()> task);

 private:
  void Work();

  Priority priority_;
  size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable has_task_;
  std::condition_variable thread_ended_;
  std::deque<std::function<void()>> tasks_;
  size_t threads_ = 0;
  size_t idle_threads_ = 0;
  bool is_closing_ = false;
};

}  // namespace fulmar
