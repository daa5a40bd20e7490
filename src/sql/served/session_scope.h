#pragma once

#include <duckdb/main/client_context.hpp>
#include <functional>
#include <optional>
#include <string>

namespace fulmar::sql {

// The same for two sessions only if they bind every statement alike. Nothing for a session that is not to be served.
// Needs no transaction.
std::optional<std::string> DescribeScope(duckdb::ClientContext& context);

// Visits the settings that have been given a value, each with the number that DuckDB has for it.
void ForEachChangedSetting(duckdb::ClientContext& context,
                           const std::function<void(size_t, const duckdb::Value&)>& visit);

}  // namespace fulmar::sql
