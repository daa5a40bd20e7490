#include "replicate/job_queue.h"

#include <algorithm>
#include <utility>

namespace fulmar::replicate {
namespace {

using namespace std::chrono_literals;

constexpr auto kPostponement = 50ms;
constexpr auto kFirstPause = 250ms;
constexpr unsigned kMostDoublings = 6;

std::vector<std::string> TablesOf(const Job& job) {
  if (job.old_table.empty() || job.old_table == job.table || !job.part.empty()) return {job.table};
  return {job.table, job.old_table};
}

size_t IndexOf(Lane lane) { return static_cast<size_t>(lane); }

}  // namespace

Lane JobQueue::Entry::LaneOf() const {
  if (is_large) return Lane::kLarge;
  return job.is_backfill || failures > 0 ? Lane::kBackfill : Lane::kFresh;
}

void JobQueue::Restore(JobId id, Job job, JobLog::Update& log) {
  next_id_ = id + 1;
  Entry entry{.job = std::move(job), .is_awaited = true};
  if (Coalesce(entry)) return log.done.push_back(id);
  Insert(id, std::move(entry));
}

void JobQueue::Add(Job job, bool is_awaited, JobLog::Update& log) {
  Entry entry{.job = std::move(job), .is_awaited = is_awaited};
  if (Coalesce(entry)) return;
  log.added.emplace(next_id_, entry.job);
  Insert(next_id_++, std::move(entry));
}

// A job that has not started will see whatever a later one would.
bool JobQueue::Coalesce(const Entry& entry) {
  const Job& job = entry.job;
  const auto table = tables_.find(job.table);
  if (table == tables_.end() || (!job.part.empty() && !table->second.parts.contains(job.part))) return false;
  for (const JobId other : job.part.empty() ? table->second.own : table->second.parts.at(job.part)) {
    Entry& same = entries_.at(other);
    if (same.state == State::kRunning || same.job.table != job.table || same.job.old_table != job.old_table ||
        same.job.detail != job.detail) {
      continue;
    }
    if (!job.is_backfill && (same.job.is_backfill || job.changed_microseconds < same.job.changed_microseconds)) {
      table->second.ready_parts[IndexOf(same.LaneOf())].erase(other);
      same.job = job;
    }
    if (entry.is_awaited && !std::exchange(same.is_awaited, true)) ++awaited_;
    Review(job);
    return true;
  }
  return false;
}

void JobQueue::Insert(JobId id, Entry entry) {
  awaited_ += entry.is_awaited ? 1 : 0;
  const Job& job = entries_.emplace(id, std::move(entry)).first->second.job;
  for (const std::string& name : TablesOf(job)) {
    (job.part.empty() ? tables_[name].own : tables_[name].parts[job.part]).insert(id);
  }
  Review(job);
}

void JobQueue::Review(const Job& job) {
  for (const std::string& name : TablesOf(job)) {
    Table& table = tables_.at(name);
    if (table.IsEmpty()) {
      tables_.erase(name);
      continue;
    }
    if (const auto part = table.parts.find(job.part); part != table.parts.end()) {
      const Entry& first = entries_.at(*part->second.begin());
      if (first.state == State::kWaiting) table.ready_parts[IndexOf(first.LaneOf())].insert(*part->second.begin());
    }
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const bool has_work = table.own.empty() ? !table.ready_parts[lane].empty()
                                              : IndexOf(entries_.at(*table.own.begin()).LaneOf()) == lane;
      if (has_work && !std::exchange(table.is_listed[lane], true)) listed_[lane].push_back(name);
    }
  }
}

std::optional<Batch> JobQueue::Take(Lane lane, Clock::time_point now) {
  while (!resting_.empty() && resting_.begin()->first <= now) {
    Entry& entry = entries_.at(resting_.extract(resting_.begin()).mapped());
    entry.state = State::kWaiting;
    Review(entry.job);
  }
  Batch batch{.lane = lane};
  std::deque<std::string>& listed = listed_[IndexOf(lane)];
  const auto has_room = [&] { return batch.ids.empty() || (batching_.spans_tables && CanGrow(batch)); };
  for (size_t left = listed.size(); left > 0 && has_room(); --left) {
    const std::string name = std::move(listed.front());
    listed.pop_front();
    const auto table = tables_.find(name);
    if (table == tables_.end()) continue;
    // A table that has more goes to the back, so that tables take turns.
    table->second.is_listed[IndexOf(lane)] = TakeFrom(table->second, batch);
    if (table->second.is_listed[IndexOf(lane)]) listed.push_back(name);
  }
  return batch.ids.empty() ? std::nullopt : std::optional(std::move(batch));
}

bool JobQueue::CanGrow(const Batch& batch) const {
  return batch.ids.size() < batching_.most_jobs && !entries_.at(batch.ids.front()).RunsAlone();
}

bool JobQueue::CanStartOwn(JobId id, Lane lane) const {
  const Entry& entry = entries_.at(id);
  return entry.state == State::kWaiting && entry.LaneOf() == lane &&
         std::ranges::all_of(TablesOf(entry.job), [&](const std::string& name) {
           const Table& table = tables_.at(name);
           return table.running == 0 && *table.own.begin() == id;
         });
}

bool JobQueue::TakeFrom(Table& table, Batch& batch) {
  if (!table.own.empty()) return CanStartOwn(*table.own.begin(), batch.lane) && !Start(*table.own.begin(), batch);
  std::set<JobId>& ready = table.ready_parts[IndexOf(batch.lane)];
  while (!ready.empty() && Start(*ready.begin(), batch)) ready.erase(ready.begin());
  return !ready.empty();
}

bool JobQueue::Start(JobId id, Batch& batch) {
  Entry& entry = entries_.at(id);
  if (!batch.ids.empty() && (entry.RunsAlone() || !CanGrow(batch))) return false;
  entry.state = State::kRunning;
  for (const std::string& name : TablesOf(entry.job)) ++tables_.at(name).running;
  batch.ids.push_back(id);
  batch.jobs.push_back(entry.job);
  batch.is_awaited |= entry.is_awaited;
  return true;
}

void JobQueue::Finish(JobId id, const Outcome& outcome, Clock::time_point now, JobLog::Update& log) {
  Entry& entry = entries_.at(id);
  const Job job = entry.job;
  for (const std::string& name : TablesOf(job)) --tables_.at(name).running;
  switch (outcome.kind) {
    case Outcome::Kind::kDone:
    case Outcome::Kind::kRefused:
      End(id, outcome, log);
      break;
    case Outcome::Kind::kFailed:
      entry.error = outcome.message;
      Rest(id, now + kFirstPause * (1U << std::min(entry.failures, kMostDoublings)));
      if (++entry.failures >= kAwaitedAttempts) GiveUp(id);
      break;
    case Outcome::Kind::kPostponed:
      Rest(id, now + kPostponement);
      break;
    case Outcome::Kind::kTooLarge:
      entry.is_large = true;
      entry.state = State::kWaiting;
      break;
  }
  Review(job);
}

// A refused job stays in the log, so that a restart finds the reason again.
void JobQueue::End(JobId id, const Outcome& outcome, JobLog::Update& log) {
  Entry& entry = entries_.at(id);
  StopAwaiting(entry);
  Table& table = tables_.at(entry.job.table);
  for (const std::string& name : TablesOf(entry.job)) tables_.at(name).own.erase(id);
  if (const auto part = table.parts.find(entry.job.part); part != table.parts.end()) {
    part->second.erase(id);
    if (part->second.empty()) table.parts.erase(part);
  }
  const auto forget = [&](JobId ended) {
    entries_.erase(ended);
    log.done.push_back(ended);
  };
  if (const auto earlier = table.refused.extract(entry.job.part)) forget(earlier.mapped());
  if (outcome.kind == Outcome::Kind::kDone) return forget(id);
  entry.state = State::kRefused;
  entry.error = outcome.message;
  table.refused.emplace(entry.job.part, id);
}

void JobQueue::Rest(JobId id, Clock::time_point until) {
  entries_.at(id).state = State::kResting;
  resting_.emplace(until, id);
}

// With it go all the jobs that can't start before it ends.
void JobQueue::GiveUp(JobId first) {
  std::set<JobId> blocked{first};
  // A job blocks only later ones, or those of parts, which block no other part's.
  for (const JobId id : blocked) {
    const Job& job = entries_.at(id).job;
    for (const std::string& name : TablesOf(job)) {
      const Table& table = tables_.at(name);
      if (!job.part.empty()) {
        blocked.insert(table.parts.at(job.part).begin(), table.parts.at(job.part).end());
        continue;
      }
      blocked.insert(table.own.upper_bound(id), table.own.end());
      for (const auto& [part, jobs] : table.parts) blocked.insert(jobs.begin(), jobs.end());
    }
  }
  for (const JobId id : blocked) {
    given_up_ += entries_.at(id).is_awaited ? 1 : 0;
    StopAwaiting(entries_.at(id));
  }
}

void JobQueue::StopAwaiting(Entry& entry) { awaited_ -= std::exchange(entry.is_awaited, false) ? 1 : 0; }

std::optional<JobQueue::Clock::time_point> JobQueue::NextWaking() const {
  return resting_.empty() ? std::nullopt : std::optional(resting_.begin()->first);
}

JobCounts JobQueue::Counts() const {
  JobCounts counts{.given_up = given_up_};
  for (const auto& [id, entry] : entries_) {
    if (entry.state == State::kRefused) {
      ++counts.refused;
    } else if (entry.state == State::kRunning) {
      ++counts.running;
    } else {
      ++(entry.failures > 0 ? counts.retrying : counts.waiting);
    }
  }
  return counts;
}

std::vector<TableStatus> JobQueue::Statuses() const {
  std::map<std::string_view, TableStatus> by_table;
  for (const auto& [id, entry] : entries_) {
    TableStatus& status = by_table.try_emplace(entry.job.table, entry.job.table, "behind").first->second;
    if (!entry.error.empty()) {
      status.state = entry.state == State::kRefused ? "unsupported" : "failing";
      status.error = entry.error;
    } else if (status.error.empty() && (entry.is_large || entry.job.is_backfill)) {
      status.state = "copying";
    }
    if (entry.state == State::kRefused) continue;
    ++status.waiting_jobs;
    int64_t& since = status.behind_since_microseconds;
    if (!entry.job.is_backfill && (since == 0 || entry.job.changed_microseconds < since)) {
      since = entry.job.changed_microseconds;
    }
  }
  std::vector<TableStatus> statuses;
  statuses.reserve(by_table.size());
  for (auto& [table, status] : by_table) statuses.push_back(std::move(status));
  return statuses;
}

}  // namespace fulmar::replicate
