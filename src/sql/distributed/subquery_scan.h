#pragma once

#include "sql/distributed/stages.h"
#include "sql/session/instance.h"

namespace fulmar::sql::distributed {

// A leaf for the root's plan, which runs the subquery on the data servers when its first row is wanted. `worker`
// outlives the query. With `is_explained`, it leaves lines for TakeReport.
OperatorPointer ScanOfSubquery(Worker& worker, const Instance& instance, OperatorPointer& replaced, Subquery subquery,
                               bool is_explained);

}  // namespace fulmar::sql::distributed
