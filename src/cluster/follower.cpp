#include "cluster/follower.h"

#include <vector>

namespace fulmar::cluster {
namespace {

// A fragment names the snapshot of its query, which is seldom more than a moment old.
constexpr size_t kMostSnapshots = 1024;
constexpr std::chrono::seconds kLongestKept{20};
constexpr size_t kMostHeads = 64;

}  // namespace

void Follower::Start(std::function<void(JournalPosition)> follow) {
  const std::scoped_lock lock(mutex_);
  follow_ = std::move(follow);
}

void Follower::Stop() {
  std::unique_lock lock(mutex_);
  follow_ = nullptr;
  is_stopped_ = true;
  fresh_until_ = Clock::time_point();
  const auto waiting = std::exchange(waiting_, {});
  const auto history = std::exchange(history_, {});
  has_moved_.notify_all();
  lock.unlock();
  for (const auto& [position, then] : waiting) then(false);
}

void Follower::AskFor(JournalPosition position) {
  if (follow_ && position > position_) follow_(position);
}

void Follower::AdoptHeads() {
  for (; !heads_.empty() && heads_.front().position <= position_ && !is_stopped_; heads_.pop_front()) {
    current_as_of_ = heads_.front().asked;
    fresh_until_ = heads_.front().fresh_until;
  }
  has_moved_.notify_all();
}

Follower::Snapshot Follower::TakeOldest() {
  Snapshot oldest = std::move(history_.front().snapshot);
  history_.pop_front();
  if (oldest.use_count() > 1) still_read_[oldest->Position()] = oldest;
  return oldest;
}

void Follower::NoteLatest(const Snapshot& snapshot) {
  Snapshot oldest;
  std::vector<std::function<void(bool)>> due;
  {
    const std::scoped_lock lock(mutex_);
    position_ = snapshot->Position();
    if (!is_stopped_) history_.push_back({snapshot, Clock::now()});
    if (history_.size() > kMostSnapshots) oldest = TakeOldest();
    AdoptHeads();
    while (!waiting_.empty() && waiting_.begin()->first <= position_) {
      due.push_back(std::move(waiting_.extract(waiting_.begin()).mapped()));
    }
  }
  for (const auto& then : due) then(true);
}

void Follower::NoteHead(JournalPosition head, Clock::time_point asked, Clock::time_point fresh_until) {
  const std::scoped_lock lock(mutex_);
  if (heads_.size() == kMostHeads) heads_.pop_back();
  heads_.push_back({head, asked, fresh_until});
  AdoptHeads();
  AskFor(head);
}

void Follower::TrimHistory(JournalPosition first) {
  // They outlive the lock, since letting go of one may remove files.
  std::vector<Snapshot> dropped;
  const std::scoped_lock lock(mutex_);
  const Clock::time_point long_ago = Clock::now() - kLongestKept;
  while (history_.size() > 1 && (history_[1].reached < long_ago || history_[1].snapshot->Position() < first)) {
    dropped.push_back(TakeOldest());
  }
  std::erase_if(still_read_, [](const auto& entry) { return entry.second.expired(); });
}

bool Follower::AwaitAsOf(Clock::time_point time, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  const auto is_current = [&] { return current_as_of_ >= time || IsFresh(); };
  has_moved_.wait_until(lock, deadline, [&] { return is_stopped_ || is_current(); });
  return is_current();
}

void Follower::When(JournalPosition position, std::function<void(bool)> then) {
  std::unique_lock lock(mutex_);
  if (position <= position_ || is_stopped_) {
    lock.unlock();
    return then(position <= position_);
  }
  waiting_.emplace(position, std::move(then));
  AskFor(position);
}

Follower::Snapshot Follower::At(JournalPosition position, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  AskFor(position);
  has_moved_.wait_until(lock, deadline, [&] { return is_stopped_ || position <= position_; });
  const auto position_of = [](const Passed& passed) { return passed.snapshot->Position(); };
  const auto found = std::ranges::lower_bound(history_, position, {}, position_of);
  if (found != history_.end() && position_of(*found) == position) return found->snapshot;
  const auto older = still_read_.find(position);
  return older == still_read_.end() ? nullptr : older->second.lock();
}

}  // namespace fulmar::cluster
