#pragma once

#include <duckdb/main/database.hpp>
#include <vector>

#include "sql/catalog/system_rows.h"
#include "sql/streams/status.h"

namespace fulmar::sql {

// The streams of `snapshot`, each with its latest progress.
std::vector<StreamReport> ReportStreams(duckdb::DatabaseInstance& instance, const table::Tables& tables,
                                        const catalog::Snapshot& snapshot);

// system.streams.
SystemTable StreamsTable();

}  // namespace fulmar::sql
