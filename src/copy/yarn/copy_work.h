#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "copy/job.h"
#include "copy/stores.h"
#include "copy/summary.h"
#include "copy/yarn/container.h"

namespace fulmar::copy::yarn {

// A job that copies files. The master lists, compares and commits, and holds the bandwidth limit. The workers move the
// bytes, unless the job turns out to be small. The details of its progress are a Summary.
class CopyWork : public Work {
 public:
  using JobRunner = std::function<Summary(Job)>;

  explicit CopyWork(const JobFile& job);

  std::string Coordinate(const Coordination& coordination) final;
  std::string Perform(std::string_view encoded, const Meter& meter) final;

 private:
  // Makes the job and passes it to `run`. What it returns reaches the submitter.
  virtual std::string Direct(const JobRunner& run) = 0;

  Summary Run(Job job, const Coordination& coordination);
  Outcome MoveHere(const Task& task, const Meter& meter);

  const Settings& settings_;
  std::shared_ptr<store::Retrier> retrier_;
  Stores stores_;
  std::mutex mutex_;
  uint64_t reported_retries_ = 0;
};

}  // namespace fulmar::copy::yarn
