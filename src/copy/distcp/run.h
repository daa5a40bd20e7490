#pragma once

#include <functional>

#include "copy/distcp/counters.h"
#include "copy/distcp/options.h"
#include "copy/job.h"
#include "copy/summary.h"

namespace fulmar::copy::distcp {

// Runs a job to its end, as Pipeline::Run does.
using JobRunner = std::function<Summary(const Job&)>;

// Does all that a call asks for, and has `run_job` do the copying. All is durable on return. ExitCodeOf knows the
// failures.
Counters Run(const Options& options, const JobRunner& run_job);

}  // namespace fulmar::copy::distcp
