#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "cluster/journal.h"
#include "cluster/rpc/peers.h"

namespace fulmar::cluster {

// The callee answers once it has applied the journal up to `position`. It reads whatever entries it is not sent.
struct Announcement {
  static constexpr const char* kCall = "announce";

  JournalPosition position = 0;
  std::vector<Entry> entries;
};

// Sends what this server appends to all the others, and waits until each root has it or has lost its right to read
// without asking. Thread-safe. It borrows its arguments. Destroying it finishes what it has been given.
class Announcer {
 public:
  Announcer(const Membership& membership, Peers& peers, const NodeOptions& options);

  void Announce(const Entry& entry);
  // For one that another server has appended, and may not have lived to announce.
  void Announce(JournalPosition position);
  // Calls `then` on its own thread, once all that it was given before is visible.
  void WhenVisible(std::function<void()> then);

 private:
  struct Acknowledgements;

  void Run(const std::stop_token& stop);
  void Deliver(const Announcement& news);
  void AwaitRoots(const std::shared_ptr<Acknowledgements>& heard, std::vector<Member> roots, JournalPosition position);
  void Send(const Member& server, std::string body, const std::shared_ptr<Acknowledgements>& heard);

  const Membership& membership_;
  Peers& peers_;
  const NodeOptions& options_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  Announcement news_;
  size_t news_bytes_ = 0;
  std::vector<std::function<void()>> callbacks_;
  std::jthread thread_;
};

}  // namespace fulmar::cluster
