#pragma once

#include <duckdb/main/client_context.hpp>
#include <string>
#include <vector>

namespace fulmar::sql::distributed {

// The stages, strategies and bytes moved of the session's last EXPLAIN ANALYZE.
std::vector<std::string> TakeReport(duckdb::ClientContext& context);

}  // namespace fulmar::sql::distributed
