#pragma once

#include "sql/scan/scan_plan.h"

namespace fulmar::sql {

// Adds, as filters and conditions, the keys that the joins above the scan have left for it by now.
ScanPlan WithJoinKeys(duckdb::ClientContext& context, ScanPlan plan);

}  // namespace fulmar::sql
