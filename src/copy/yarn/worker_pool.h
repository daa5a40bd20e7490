#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "copy/mover.h"
#include "copy/yarn/channel.h"

namespace fulmar::copy::yarn {

// Does a task and returns its result. Called by many threads at once.
using Performer = std::function<std::string(std::string_view task, const Meter& meter)>;

// The coordinator's end of the workers. Each connection of a worker does one task at a time, so a worker gets work as
// fast as it finishes it. Thread-safe.
class WorkerPool {
 public:
  // Asks for more containers, whose workers are to call ServeTasks with this address. It must not wait for them.
  using Hire = std::function<void(unsigned count, const std::string& address)>;

  // A task that has lost this many workers is taken for the cause.
  static constexpr unsigned kMostLossesOfTask = 4;

  WorkerPool(const std::string& host, const std::string& secret, Hire hire);
  ~WorkerPool();

  // From now on, keeps at least this many workers.
  void Grow(unsigned workers);
  // Has a worker do the task, and another if that one is lost. Returns or throws what the task did. `meter` is called
  // on this thread.
  std::string Call(std::string_view task, const Meter& meter);
  // Says that a container has ended, which is then replaced.
  void Ended(const std::string& container, const std::string& reason);

 private:
  struct Slot {
    std::string container;
    std::shared_ptr<Channel> channel;
  };
  struct Worker {
    bool is_lost = false;
    std::vector<std::shared_ptr<Channel>> channels;
  };

  void AcceptWorkers();
  Slot TakeSlot();
  void Offer(Slot slot);
  void Lose(const std::string& container);

  Listener listener_;
  const Hire hire_;
  std::mutex mutex_;
  std::condition_variable changed_;
  unsigned size_ = 0;
  std::map<std::string, Worker> workers_;
  std::deque<Slot> idle_;
  unsigned endings_since_result_ = 0;
  std::optional<std::string> failure_;
  std::vector<std::jthread> greeters_;
};

// The worker's end: does tasks, one at a time, until the coordinator hangs up. Throws if it can't reach it at all.
void ServeTasks(const std::string& address, std::string_view secret, const std::string& container,
                const Performer& perform);

}  // namespace fulmar::copy::yarn
