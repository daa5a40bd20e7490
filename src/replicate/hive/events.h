#pragma once

#include <vector>

#include "replicate/hive/metastore.h"
#include "replicate/job.h"

namespace fulmar::replicate::hive {

// What an event calls for, whichever tables are selected. A message only tells which objects to look at, so one that
// can't be read has its whole table compared.
std::vector<Job> JobsOf(const Event& event);

}  // namespace fulmar::replicate::hive
