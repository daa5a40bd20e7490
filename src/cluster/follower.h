#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "catalog/snapshot.h"
#include "cluster/member.h"

namespace fulmar::cluster {

// How far this server has applied the journal, and the snapshots that it has lately passed. Thread-safe.
//
// A root may trust its latest snapshot, without asking, while a renewal of its lease holds and it has all that the
// journal had after that renewal. No later write is acknowledged until the root has it or that lease has passed.
class Follower {
 public:
  using Snapshot = std::shared_ptr<const catalog::Snapshot>;

  // Between these calls, `follow` is asked to apply the journal up to a position. After them, no one waits any more.
  void Start(std::function<void(JournalPosition)> follow);
  void Stop();

  void NoteLatest(const Snapshot& snapshot);
  // The journal had reached `head` at some time after `asked`. With that much, snapshots are fresh until `fresh_until`.
  void NoteHead(JournalPosition head, Clock::time_point asked, Clock::time_point fresh_until);
  // Lets go of the old snapshots, and of all before `first`.
  void TrimHistory(JournalPosition first);

  JournalPosition Position() const { return position_; }
  bool IsFresh() const { return Clock::now() < fresh_until_.load(std::memory_order_acquire); }
  // Whether, by `deadline`, it has all that the journal had at `time`. That takes a NoteHead.
  bool AwaitAsOf(Clock::time_point time, Clock::time_point deadline);
  // Tells `then`, on any thread, whether it has reached the position or has been stopped.
  void When(JournalPosition position, std::function<void(bool)> then);
  // Null if it is old and nothing here reads it any more, or if it is not reached by `deadline`.
  Snapshot At(JournalPosition position, Clock::time_point deadline);

 private:
  struct Head {
    JournalPosition position = 0;
    Clock::time_point asked;
    Clock::time_point fresh_until;
  };
  struct Passed {
    Snapshot snapshot;
    Clock::time_point reached;
  };

  // These need the mutex.
  Snapshot TakeOldest();
  void AskFor(JournalPosition position);
  void AdoptHeads();

  std::atomic<JournalPosition> position_ = 0;
  std::atomic<Clock::time_point> fresh_until_;

  std::mutex mutex_;
  std::condition_variable has_moved_;
  std::function<void(JournalPosition)> follow_;
  bool is_stopped_ = false;
  Clock::time_point current_as_of_;
  std::deque<Head> heads_;
  std::multimap<JournalPosition, std::function<void(bool)>> waiting_;
  std::deque<Passed> history_;
  std::map<JournalPosition, std::weak_ptr<const catalog::Snapshot>> still_read_;
};

}  // namespace fulmar::cluster
