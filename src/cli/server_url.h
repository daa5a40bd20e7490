#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "replicate/server_access.h"
#include "server/http/channel.h"

namespace fulmar::cli {

// All are empty if there are none.
struct Credentials {
  std::string user;
  std::string password;
  // It serves only where there is no password, and only over HTTP.
  std::string token;
};

struct ServerUrl {
  // These two leave out the credentials, so they may be shown and stored. They are the same with TLS and without.
  std::string Authority() const;
  // For when the server has refused these credentials.
  Error Unauthorized() const;
  std::string Text() const { return (is_hive ? "hive://" : "fulmar://") + Authority(); }

  replicate::ServerAccess Access() const;
  server::http::Reply Get(std::string_view path, const std::string& accept) const;

  bool is_hive = false;
  std::string host;
  uint16_t port = 0;
  Credentials credentials;
  bool is_encrypted = false;
};

// Nothing unless it is a fulmar://, fulmars://, hive:// or thrift:// URL with only a host and, optionally, a port. The
// first two may also have a user and a password, which default to FULMAR_USER or admin, and FULMAR_PASSWORD.
std::optional<ServerUrl> ParseServerUrl(const std::string& url);

struct PostgresTarget {
  std::string url;
  Credentials credentials;  // For what the URL leaves out.
};

// The postgresql:// URL of the server that --server names. For a fulmar:// URL, the server is asked for its port.
// Throws UsageError for any other kind.
PostgresTarget FindPostgresTarget(const std::string& url);

}  // namespace fulmar::cli
