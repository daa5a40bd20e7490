#include "base/elastic_pool.h"

#include <pthread.h>

#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

namespace fulmar {
namespace {

constexpr std::chrono::seconds kIdleLifetime{5};

}  // namespace

ElasticPool::~ElasticPool() {
  std::unique_lock lock(mutex_);
  is_closing_ = true;
  has_task_.notify_all();
  thread_ended_.wait(lock, [&] { return threads_ == 0; });
}

void ElasticPool::Run(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  if (tasks_.size() <= idle_threads_ || threads_ >= most_threads_) {
    lock.unlock();
    has_task_.notify_one();
    return;
  }
  try {
    std::thread([this] { Work(); }).detach();
    ++threads_;
  } catch (const std::system_error&) {
    if (threads_ > 0) return;
    tasks_.pop_back();
    throw;
  }
}

void ElasticPool::Work() {
  pthread_setname_np(pthread_self(), "worker");
  SetThreadPriority(priority_);
  std::unique_lock lock(mutex_);
  // One that has been lowered can't be raised again, and so makes way for a new one.
  while (ThreadPriority() == priority_ || !tasks_.empty()) {
    ++idle_threads_;
    has_task_.wait_for(lock, kIdleLifetime, [&] { return is_closing_ || !tasks_.empty(); });
    --idle_threads_;
    if (tasks_.empty()) break;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
  }
  --threads_;
  // With the mutex held, or the destructor could finish first.
  thread_ended_.notify_all();
}

}  // namespace fulmar
