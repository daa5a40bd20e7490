#pragma once

#include <duckdb/main/database.hpp>

// The functions of time series that docs/monitoring.md describes.
namespace fulmar::sql {

inline constexpr const char* kMergeDistributions = "merge_distributions";

// Values, each with the number of times that it occurs.
duckdb::LogicalType DistributionType();

void RegisterSeriesFunctions(duckdb::DatabaseInstance& database);

}  // namespace fulmar::sql
