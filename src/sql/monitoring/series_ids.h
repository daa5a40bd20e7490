#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sql/monitoring/samples.h"
#include "sql/session/connection.h"

namespace fulmar::sql {

// The id of each series. Those that are new are added to the table `series`, in the statement that is running.
std::vector<int64_t> RegisterSeries(Connection& connection, const std::string& schema, std::span<const Series> series);

}  // namespace fulmar::sql
