#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "server/http/request.h"

namespace fulmar::cli {

// Both are empty if there are none.
struct Credentials {
  // The value of an Authorization header, or empty if there is no password.
  std::string Authorization() const;
  // That header, if there is one.
  server::http::Pairs Headers() const;

  std::string user;
  std::string password;
};

struct ServerUrl {
  // These two leave out the credentials, so they may be shown and stored.
  std::string Authority() const;
  std::string Text() const { return (is_hive ? "hive://" : "fulmar://") + Authority(); }

  bool is_hive = false;
  std::string host;
  uint16_t port = 0;
  Credentials credentials;
};

// Nothing unless it is a fulmar://, hive:// or thrift:// URL with only a host and, optionally, a port. A fulmar://
// URL may also have a user and a password, which default to admin and FULMAR_PASSWORD.
std::optional<ServerUrl> ParseServerUrl(const std::string& url);

struct PostgresTarget {
  std::string url;
  Credentials credentials;  // For what the URL leaves out.
};

// The postgresql:// URL of the server that --server names. For a fulmar:// URL, the server is asked for its port.
// Throws UsageError for any other kind.
PostgresTarget FindPostgresTarget(const std::string& url);

}  // namespace fulmar::cli
