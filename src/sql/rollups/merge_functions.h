#pragma once

namespace duckdb {
class DatabaseInstance;
}

// Two functions that give from partial results just what count and avg would have, in type and in rounding.
namespace fulmar::sql::rollups {

// An aggregate of BIGINTs: their sum as a BIGINT, which is zero for no rows.
inline constexpr const char* kSumOfCounts = "fulmar_sum_of_counts";
// Takes a sum, a count, and any value of the type that was added up.
inline constexpr const char* kMean = "fulmar_mean";

void RegisterMergeFunctions(duckdb::DatabaseInstance& database);

}  // namespace fulmar::sql::rollups
