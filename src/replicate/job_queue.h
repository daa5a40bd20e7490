#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "replicate/job_log.h"
#include "replicate/route.h"
#include "replicate/table_status.h"

namespace fulmar::replicate {

// Each has threads of its own, so that no kind of work holds up a lighter one.
enum class Lane : uint8_t {
  kFresh,
  kBackfill,  // Also jobs that are being tried again.
  kLarge,
};
inline constexpr size_t kLanes = 3;

// What became of a job that ran.
struct Outcome {
  enum class Kind : uint8_t { kDone, kFailed, kRefused, kPostponed, kTooLarge };

  Kind kind = Kind::kDone;
  std::string message;
};

struct Batch {
  Lane lane = Lane::kFresh;
  std::vector<JobId> ids;
  std::vector<Job> jobs;
  // Whether a --once waits for any of them.
  bool is_awaited = false;
};

struct JobCounts {
  uint64_t waiting = 0;
  uint64_t running = 0;
  uint64_t retrying = 0;
  uint64_t refused = 0;
  // Those that were awaited until they, or one before them, had failed too often.
  uint64_t given_up = 0;
};

// Decides which jobs run next, by the rules in job.h. It does no I/O: what it asks of the log goes into the update that
// it is given. The cost of a call does not depend on the number of jobs. Not thread-safe.
class JobQueue {
 public:
  using Clock = std::chrono::steady_clock;

  // After this many failures, a job is no longer awaited.
  static constexpr unsigned kAwaitedAttempts = 3;

  explicit JobQueue(Route::Batching batching) : batching_(batching) {}

  // For the jobs that the log already has, in order.
  void Restore(JobId id, Job job, JobLog::Update& log);
  void Add(Job job, bool is_awaited, JobLog::Update& log);

  // Nothing if no job of the lane may start.
  std::optional<Batch> Take(Lane lane, Clock::time_point now);
  void Finish(JobId id, const Outcome& outcome, Clock::time_point now, JobLog::Update& log);
  // When a job that rests may next start.
  std::optional<Clock::time_point> NextWaking() const;

  // Why it last failed, if it has.
  const std::string& ErrorOf(JobId id) const { return entries_.at(id).error; }
  size_t Awaited() const { return awaited_; }
  // These two visit every job.
  JobCounts Counts() const;
  std::vector<TableStatus> Statuses() const;

 private:
  enum class State : uint8_t { kWaiting, kRunning, kResting, kRefused };

  struct Entry {
    Lane LaneOf() const;
    bool RunsAlone() const { return is_large || failures > 0; }

    Job job;
    State state = State::kWaiting;
    bool is_large = false;
    bool is_awaited = false;
    unsigned failures = 0;
    std::string error;
  };

  // The jobs that name one table.
  struct Table {
    bool IsEmpty() const { return own.empty() && parts.empty() && refused.empty(); }

    std::set<JobId> own;
    // Only the first of each part may start.
    std::map<std::string, std::set<JobId>> parts;
    std::array<std::set<JobId>, kLanes> ready_parts;
    std::map<std::string, JobId> refused;
    size_t running = 0;
    std::array<bool, kLanes> is_listed{};
  };

  bool Coalesce(const Entry& entry);
  void Insert(JobId id, Entry entry);
  void End(JobId id, const Outcome& outcome, JobLog::Update& log);
  void Rest(JobId id, Clock::time_point until);
  void GiveUp(JobId first);
  void StopAwaiting(Entry& entry);
  // Lists a job's tables in the lanes where they may now have work, and forgets those that have no jobs.
  void Review(const Job& job);
  bool CanGrow(const Batch& batch) const;
  bool CanStartOwn(JobId id, Lane lane) const;
  // Returns whether it leaves a job that could start.
  bool TakeFrom(Table& table, Batch& batch);
  // Returns false if the batch can't take it.
  bool Start(JobId id, Batch& batch);

  Route::Batching batching_;
  JobId next_id_ = 1;
  std::unordered_map<JobId, Entry> entries_;
  std::unordered_map<std::string, Table> tables_;
  // Tables that may have a job to start.
  std::array<std::deque<std::string>, kLanes> listed_;
  std::multimap<Clock::time_point, JobId> resting_;
  size_t awaited_ = 0;
  uint64_t given_up_ = 0;
};

}  // namespace fulmar::replicate
