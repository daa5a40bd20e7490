#pragma once

#include "sql/native/join/build_rows.h"

// What one key of a join's build side says of the rows that the scans on its probe side need to give.
namespace fulmar::sql {

bool IsWorthFiltering(const JoinPlan& plan, const BuildRows& rows, size_t key);

// Null if it says nothing.
std::shared_ptr<const WantedKeys> FilterOf(duckdb::ClientContext& context, const JoinPlan& plan, const BuildRows& rows,
                                           const KeyCoding& coding, size_t key);

}  // namespace fulmar::sql
