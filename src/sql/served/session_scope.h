#pragma once

#include <duckdb/main/client_context.hpp>
#include <optional>
#include <string>

namespace fulmar::sql {

// The same for two sessions only if they bind every statement alike. Nothing for a session that is not to be served.
// Needs no transaction.
std::optional<std::string> DescribeScope(duckdb::ClientContext& context);

}  // namespace fulmar::sql
