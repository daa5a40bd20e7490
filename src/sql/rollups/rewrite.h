#pragma once

#include "sql/rollups/choice.h"

namespace fulmar::sql::rollups {

// Makes an aggregate, somewhere in the plan `root`, read the chosen rollup at the end of one of its paths. It keeps its
// columns, though they may get other bindings. A plan that `is_cached` also reads the portions that are empty for now.
void Rewrite(duckdb::Binder& binder, OperatorPointer& root, OperatorPointer& aggregate, const Path& path,
             const AggregateQuery& query, Candidate chosen, bool is_cached);

}  // namespace fulmar::sql::rollups
