#pragma once

#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "replicate/job_log.h"
#include "replicate/job_queue.h"
#include "replicate/lag_window.h"
#include "replicate/route.h"

namespace fulmar::replicate {

struct ServiceOptions {
  // Stop once all that the source had at the start has arrived, or has failed three times.
  bool once = false;
  double objective_seconds = 60;
};

struct TableReport {
  TableStatus status;
  // Of its oldest waiting change or, with none, of the last that arrived.
  double lag_seconds = 0;
};

struct ServiceReport {
  // Why changes can't be read, if they can't.
  std::string error;
  JobCounts jobs;
  // Since the start.
  uint64_t jobs_logged = 0;
  uint64_t jobs_done = 0;
  uint64_t jobs_failed = 0;
  LagFigures lag;
  // Those that have had a job, by name.
  std::vector<TableReport> tables;
};

// Turns a route's changes into logged jobs, and runs them. It borrows the route and the log. Thread-safe.
class Service {
 public:
  // The route's requests must end once `stop` is requested.
  Service(Route& route, JobLog& log, ServiceOptions options, std::stop_source stop);

  // Call once. It ends on a stop, and requests one when it ends. Throws if the log fails or, with `once`, the source.
  void Run();
  ServiceReport Report() const;

 private:
  void ReadChanges();
  void LogChanges(Changes changes);
  void NoteSourceFailure(const std::exception& error);
  void RunJobs(Lane lane);
  std::optional<Batch> AwaitBatch(Lane lane);
  void RunBatch(const Batch& batch);
  void NoteOutcome(const Job& job, const Outcome& outcome, const std::string& last_error);
  void PublishStatuses();
  void Supervise();
  // Runs `body`, and stops the service if it throws.
  void Guarded(const std::function<void()>& body);

  Route& route_;
  JobLog& log_;
  const ServiceOptions options_;
  std::stop_source stop_;
  // Only the thread that reads changes uses it.
  std::string cursor_;

  // Held while the log is written too, so that the log has the queue's changes in their order.
  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable_any ended_;
  JobQueue queue_;
  LagWindow lags_;
  bool is_connected_ = false;
  bool was_current_ = false;
  std::exception_ptr failure_;
  ServiceReport totals_;
  std::map<std::string, double> last_lags_;
  // Tables that have had a job since Publish last succeeded.
  std::set<std::string> unpublished_;
};

}  // namespace fulmar::replicate
