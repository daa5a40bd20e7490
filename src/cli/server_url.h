#pragma once

#include <string>

namespace fulmar::cli {

// The postgresql:// URL of the server that --server names. For a fulmar:// URL, the server is asked for its port.
// Throws UsageError for any other kind.
std::string PostgresUrl(const std::string& url);

}  // namespace fulmar::cli
