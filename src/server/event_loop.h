#pragma once

#include <functional>
#include <mutex>
#include <vector>

namespace fulmar::server {

// Waits for many sockets, and for tasks from other threads. Any thread may call Post, and only the one inside Run the
// rest.
//
// Asio would cost each request a further system call: it is edge-triggered, so it reads until nothing is left.
class EventLoop {
 public:
  class Watcher {
   public:
    virtual ~Watcher() = default;

    // An error or a hang-up counts as both, whatever is being watched for.
    virtual void OnReady(bool can_read, bool can_write) = 0;
  };

  EventLoop();
  ~EventLoop();

  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  // Watches for input, until the socket is closed. Only a posted task may destroy the watcher. False if the system
  // has no room for it.
  bool Add(int socket, Watcher& watcher) const;
  void Change(int socket, Watcher& watcher, bool for_reading, bool for_writing) const;

  // Tasks run in order. None may throw.
  void Post(std::function<void()> task);

  void Run();
  void Stop() { is_stopped_ = true; }

 private:
  void RunTasks();

  int poller_;
  int bell_;  // Written to when a first task is posted. It is edge-triggered, and so is never read.
  bool is_stopped_ = false;
  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
  std::vector<std::function<void()>> running_;
};

}  // namespace fulmar::server
