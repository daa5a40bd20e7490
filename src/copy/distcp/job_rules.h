#pragma once

#include "copy/distcp/placement.h"
#include "copy/job.h"

namespace fulmar::copy::distcp {

// In bytes a second. -bandwidth is for each map, and DistCp starts no more maps than it has files.
double JobBandwidth(const Options& options, const Placement& placement);

// The job that copies `placement` to `destination` by DistCp's rules. It borrows `filter`, and has no observer.
Job MakeJob(const Options& options, const Placement& placement, const store::Url& destination, const Filter& filter,
            Files& files);

}  // namespace fulmar::copy::distcp
