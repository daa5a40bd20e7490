#pragma once

#include <vector>

#include "engine/program.h"

namespace fulmar::engine {

// About how many rows pass a filter, going by pruning and by a sample that is the same each time. It opens a few
// tablets. A table of up to about 100,000 rows is counted, with its dead rows.
double EstimateRows(const Program& program, NodeId filter, std::vector<catalog::Condition> conditions);

}  // namespace fulmar::engine
