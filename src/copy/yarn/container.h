#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "copy/yarn/job_file.h"
#include "copy/yarn/staging.h"
#include "copy/yarn/worker_pool.h"

namespace fulmar::copy::yarn {

// What the master's container offers to a job.
struct Coordination {
  bool is_first_attempt = true;
  // It has no workers until it is told to grow.
  WorkerPool& workers;
  // Tells YARN the fraction that is done, and the submitter the details. Any thread may call it, at any rate.
  std::function<void(double fraction, std::string details)> show_progress;
};

// One kind of job. Each container of the job makes its own.
class Work {
 public:
  virtual ~Work() = default;

  // Runs in the master's container, and again in the next if that is lost. What it returns or throws ends the job, and
  // reaches the submitter.
  virtual std::string Coordinate(const Coordination& coordination) = 0;
  // Runs in a worker, as a Performer. A task may be done twice.
  virtual std::string Perform(std::string_view task, const Meter& meter) = 0;
};

// Its arguments outlive what it makes.
using WorkMaker = std::function<std::unique_ptr<Work>(const JobFile& job, const StagingFolder& staging)>;

// The main functions of the two kinds of container.
void RunCoordinator(const WorkMaker& make_work);
[[noreturn]] void RunWorker(const WorkMaker& make_work);

}  // namespace fulmar::copy::yarn
