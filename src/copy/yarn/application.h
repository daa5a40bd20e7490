#pragma once

#include <chrono>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "copy/yarn/circuit_breaker.h"
#include "copy/yarn/job_file.h"
#include "copy/yarn/staging.h"

namespace fulmar::copy::yarn {

// A job that a queue has admitted, as its submitter sees it. For one thread at a time.
class Application {
 public:
  // Records the job and hands it to YARN, through the breaker of its queue. It reads none of the job's stores.
  Application(const Settings& settings, Request request, CircuitBreaker& breaker, const std::stop_token& stop);
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  // Unless the job is detached: kills it if it still runs, and removes its staging folder.
  ~Application();

  const std::string& Id() const { return id_; }
  double SubmissionSeconds() const { return submission_time_.count(); }
  const StagingFolder& Staging() const { return staging_; }

  // Returns or throws what Work::Coordinate did. `show` gets the last details of its progress and, if the job is
  // watched, earlier ones. A stop throws sqlstate::kCancelled.
  std::string Wait(const std::function<void(std::string_view details)>& show, const std::stop_token& stop);

 private:
  Launch Stage(Request request) const;
  void TryToSubmit(const Launch& launch, ResourceManager& manager);
  void ShowProgress(const std::function<void(std::string_view)>& show) const;
  void Abandon() noexcept;

  const Settings settings_;
  const bool is_watched_;
  const bool is_detached_;
  const StagingFolder root_;
  const StagingFolder staging_;
  std::string id_;
  bool may_be_running_ = false;
  std::chrono::duration<double> submission_time_{};
};

}  // namespace fulmar::copy::yarn
