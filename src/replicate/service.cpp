#include "replicate/service.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/log.h"
#include "base/pause.h"
#include "base/priority.h"
#include "base/wall_clock.h"

namespace fulmar::replicate {
namespace {

using namespace std::chrono_literals;
using Clock = JobQueue::Clock;

constexpr unsigned kFreshThreads = 8;
constexpr unsigned kBackfillThreads = 4;
constexpr unsigned kLargeThreads = 3;
// What one batch outside the large lane may copy.
constexpr uint64_t kMostFreshBytes = uint64_t{16} << 20;
constexpr uint64_t kMostBackfillBytes = uint64_t{64} << 20;
constexpr auto kPauseAfterSourceFailure = 250ms;
constexpr auto kHeartbeat = 1s;

class BatchWork final : public Work {
 public:
  explicit BatchWork(const Batch& batch) : outcomes(batch.jobs.size()), batch_(batch) {}

  std::span<const Job> Jobs() const override { return batch_.jobs; }

  bool Admit(size_t job, uint64_t bytes) override {
    const uint64_t most = batch_.lane == Lane::kFresh ? kMostFreshBytes : kMostBackfillBytes;
    if (batch_.lane == Lane::kLarge || bytes == 0 || admitted_bytes_ + bytes <= most) {
      admitted_bytes_ += bytes;
      return true;
    }
    outcomes.at(job).kind = bytes > most ? Outcome::Kind::kTooLarge : Outcome::Kind::kPostponed;
    return false;
  }

  void Fail(size_t job, const Error& error) override { outcomes.at(job) = {Outcome::Kind::kFailed, error.what()}; }
  void Refuse(size_t job, std::string reason) override {
    outcomes.at(job) = {Outcome::Kind::kRefused, std::move(reason)};
  }
  void Postpone(size_t job) override { outcomes.at(job).kind = Outcome::Kind::kPostponed; }
  void Add(std::vector<Job> jobs) override { std::ranges::move(jobs, std::back_inserter(added)); }

  void FailTheRest(const char* message) {
    for (Outcome& outcome : outcomes) {
      if (outcome.kind == Outcome::Kind::kDone) outcome = {Outcome::Kind::kFailed, message};
    }
  }

  std::vector<Outcome> outcomes;
  std::vector<Job> added;

 private:
  const Batch& batch_;
  uint64_t admitted_bytes_ = 0;
};

}  // namespace

Service::Service(Route& route, JobLog& log, ServiceOptions options, std::stop_source stop)
    : route_(route),
      log_(log),
      options_(options),
      stop_(std::move(stop)),
      queue_(route.Batches()),
      lags_(options.objective_seconds) {
  JobLog::Update contents = log_.TakeContents();
  cursor_ = contents.cursor.value_or("");
  JobLog::Update update;
  for (auto& [id, job] : contents.added) queue_.Restore(id, std::move(job), update);
  log_.Commit(update);
}

void Service::Run() {
  std::vector<std::jthread> threads;
  const auto start = [&](unsigned count, const std::function<void()>& body) {
    for (; count > 0; --count) threads.emplace_back([this, body] { Guarded(body); });
  };
  Guarded([&] {
    start(1, [this] { ReadChanges(); });
    start(1, [this] { PublishStatuses(); });
    start(route_.Batches().spans_tables ? 1 : kFreshThreads, [this] { RunJobs(Lane::kFresh); });
    start(kBackfillThreads, [this] { RunJobs(Lane::kBackfill); });
    start(kLargeThreads, [this] { RunJobs(Lane::kLarge); });
    Supervise();
  });
  stop_.request_stop();
  threads.clear();
  if (failure_) std::rethrow_exception(failure_);
}

void Service::Guarded(const std::function<void()>& body) {
  try {
    body();
  } catch (...) {
    {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    stop_.request_stop();
  }
}

void Service::Supervise() {
  const auto has_caught_up = [&] { return options_.once && was_current_ && queue_.Awaited() == 0; };
  std::unique_lock lock(mutex_);
  while (!ended_.wait_for(lock, stop_.get_token(), kHeartbeat, has_caught_up) && !stop_.stop_requested()) log_.Hold();
}

void Service::ReadChanges() {
  for (unsigned failures = 0; !stop_.stop_requested();) {
    Changes changes;
    try {
      changes = route_.Poll(cursor_, stop_.get_token());
      failures = 0;
    } catch (const std::exception& error) {
      if (stop_.stop_requested()) return;
      if (options_.once && ++failures == JobQueue::kAwaitedAttempts) throw;
      NoteSourceFailure(error);
      Pause(kPauseAfterSourceFailure, stop_.get_token());
      continue;
    }
    LogChanges(std::move(changes));
  }
}

void Service::LogChanges(Changes changes) {
  JobLog::Update update;
  if (std::exchange(cursor_, changes.cursor) != changes.cursor) update.cursor = changes.cursor;
  const std::scoped_lock lock(mutex_);
  for (Job& job : changes.jobs) queue_.Add(std::move(job), /*is_awaited=*/!was_current_, update);
  log_.Commit(update);
  totals_.jobs_logged += update.added.size();
  if (!std::exchange(totals_.error, "").empty()) Log(LogLevel::kInfo, "reading changes again");
  was_current_ |= changes.is_current;
  if (!std::exchange(is_connected_, true) || !changes.jobs.empty()) has_work_.notify_all();
  if (options_.once) ended_.notify_all();
}

void Service::NoteSourceFailure(const std::exception& error) {
  const std::scoped_lock lock(mutex_);
  is_connected_ = false;
  if (std::exchange(totals_.error, error.what()) != error.what() && !options_.once) {
    Log(LogLevel::kError, "can't replicate, and will keep trying: {}", error.what());
  }
}

void Service::RunJobs(Lane lane) {
  if (lane == Lane::kLarge) LowerThreadPriority();
  while (const std::optional<Batch> batch = AwaitBatch(lane)) RunBatch(*batch);
}

std::optional<Batch> Service::AwaitBatch(Lane lane) {
  const std::stop_callback wake(stop_.get_token(), [this] {
    const std::scoped_lock lock(mutex_);
    has_work_.notify_all();
  });
  std::unique_lock lock(mutex_);
  while (!stop_.stop_requested()) {
    if (std::optional<Batch> batch = is_connected_ ? queue_.Take(lane, Clock::now()) : std::nullopt) return batch;
    if (const auto waking = queue_.NextWaking(); waking && is_connected_) {
      has_work_.wait_until(lock, *waking);
    } else {
      has_work_.wait(lock);
    }
  }
  return std::nullopt;
}

void Service::RunBatch(const Batch& batch) {
  BatchWork work(batch);
  try {
    route_.Run(work);
  } catch (const std::exception& error) {
    work.FailTheRest(error.what());
  }
  JobLog::Update update;
  const std::scoped_lock lock(mutex_);
  for (Job& job : work.added) queue_.Add(std::move(job), batch.is_awaited, update);
  for (size_t job = 0; job < batch.ids.size(); ++job) {
    Outcome& outcome = work.outcomes[job];
    if (outcome.kind == Outcome::Kind::kFailed && stop_.stop_requested()) outcome.kind = Outcome::Kind::kPostponed;
    NoteOutcome(batch.jobs[job], outcome, queue_.ErrorOf(batch.ids[job]));
    queue_.Finish(batch.ids[job], outcome, Clock::now(), update);
  }
  log_.Commit(update);
  totals_.jobs_logged += update.added.size();
  has_work_.notify_all();
  if (options_.once) ended_.notify_all();
}

void Service::NoteOutcome(const Job& job, const Outcome& outcome, const std::string& last_error) {
  unpublished_.insert(job.table);
  double& last_lag = last_lags_[job.table];
  if (outcome.kind == Outcome::Kind::kDone) {
    ++totals_.jobs_done;
    if (!job.is_backfill) lags_.Add(last_lag = SecondsSince(job.changed_microseconds), Clock::now());
  } else if (outcome.kind == Outcome::Kind::kFailed) {
    ++totals_.jobs_failed;
    if (outcome.message == last_error) return;
    Log(LogLevel::kError, "{} failed, and will be tried again: {}", job.table, outcome.message);
  } else if (outcome.kind == Outcome::Kind::kRefused) {
    Log(LogLevel::kWarning, "{} is not replicated: {}", job.table, outcome.message);
  }
}

void Service::PublishStatuses() {
  for (bool goes_on = true; goes_on; goes_on = Pause(kHeartbeat, stop_.get_token())) {
    std::unique_lock lock(mutex_);
    if (!is_connected_) continue;
    std::vector<TableStatus> statuses = queue_.Statuses();
    std::set<std::string> current = std::exchange(unpublished_, {});
    lock.unlock();
    for (const TableStatus& status : statuses) current.erase(status.table);
    for (const std::string& table : current) statuses.push_back({table, "current"});
    try {
      route_.Publish(statuses);
    } catch (const std::exception& error) {
      Log(LogLevel::kDebug, "can't report to the target: {}", error.what());
      lock.lock();
      unpublished_.merge(current);
    }
  }
}

ServiceReport Service::Report() const {
  std::map<std::string, TableReport> tables;
  const std::scoped_lock lock(mutex_);
  for (const auto& [table, lag] : last_lags_) tables[table] = {{table, "current"}, lag};
  for (TableStatus& status : queue_.Statuses()) {
    TableReport& report = tables[status.table];
    if (status.behind_since_microseconds != 0) report.lag_seconds = SecondsSince(status.behind_since_microseconds);
    report.status = std::move(status);
  }
  ServiceReport report = totals_;
  report.jobs = queue_.Counts();
  report.lag = lags_.Figures(Clock::now());
  for (auto& [name, table] : tables) report.tables.push_back(std::move(table));
  return report;
}

}  // namespace fulmar::replicate
