#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fulmar::cli {

struct ServerUrl {
  std::string Authority() const;
  std::string Text() const { return (is_hive ? "hive://" : "fulmar://") + Authority(); }

  bool is_hive = false;
  std::string host;
  uint16_t port = 0;
};

// Nothing unless it is a fulmar://, hive:// or thrift:// URL with only a host and, optionally, a port.
std::optional<ServerUrl> ParseServerUrl(const std::string& url);

// The postgresql:// URL of the server that --server names. For a fulmar:// URL, the server is asked for its port.
// Throws UsageError for any other kind.
std::string PostgresUrl(const std::string& url);

}  // namespace fulmar::cli
