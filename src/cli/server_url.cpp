#include "cli/server_url.h"

#include <arrow/status.h>
#include <arrow/util/uri.h>

#include <cstdlib>

#include "cli/command.h"
#include "server/accounts.h"
#include "server/http/channel.h"
#include "server/http/http_server.h"
#include "sql/load/json_values.h"
#include "store/http/digests.h"
#include "store/http/http_client.h"

namespace fulmar::cli {
namespace {

namespace http = server::http;

constexpr uint16_t kMetastorePort = 9083;

std::string Variable(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

Credentials WithDefaults(Credentials given) {
  if (given.password.empty()) given.password = Variable("FULMAR_PASSWORD");
  if (given.user.empty())
    given.user = Variable("FULMAR_USER", given.password.empty() ? "" : std::string(server::kAdministrator));
  given.token = Variable("FULMAR_TOKEN");
  return given;
}

std::string Authorities() { return Variable("FULMAR_TLS_CA", store::DefaultAuthorities()); }

uint16_t AskForPostgresPort(const ServerUrl& url) {
  try {
    const http::Reply reply = url.Get(http::kServerPath, std::string(http::kJsonType));
    if (reply.status == http::Status::kOk) {
      for (const sql::JsonItem& member : sql::MembersOfJsonObject(reply.body)) {
        if (member.key == "postgres_port" && member.kind == sql::JsonItem::Kind::kNumber) return std::stoi(member.text);
      }
    }
    if (reply.status != http::Status::kUnauthorized) {
      throw Error(http::kConnectionFailure, "its answer is {} {:?}", static_cast<int>(reply.status),
                  reply.body.substr(0, 300));
    }
  } catch (const Error& error) {
    throw Error(http::kConnectionFailure, "can't reach Fulmar's HTTP port at {}: {}", url.Authority(), error.what());
  }
  throw url.Unauthorized();
}

}  // namespace

replicate::ServerAccess ServerUrl::Access() const {
  replicate::ServerAccess access{.authorities = is_encrypted ? std::optional(Authorities()) : std::nullopt};
  if (!credentials.password.empty()) {
    access.authorization = "Basic " + store::Base64(credentials.user + ":" + credentials.password);
  } else if (!credentials.token.empty()) {
    access.authorization = "Bearer " + credentials.token;
  }
  return access;
}

http::Reply ServerUrl::Get(std::string_view path, const std::string& accept) const {
  const auto [authorization, authorities] = Access();
  http::Request request{.method = "GET", .target = std::string(path), .headers = {{"Accept", accept}}};
  if (!authorization.empty()) request.headers.emplace_back("Authorization", authorization);
  return http::Fetch(host, port, request, "",
                     authorities ? std::optional(server::TlsContext::ForClient(*authorities)) : std::nullopt);
}

Error ServerUrl::Unauthorized() const {
  if (credentials.password.empty()) {
    return {sqlstate::kBadAuthorization, "{} needs a password: set FULMAR_PASSWORD, or use fulmar://USER:PASSWORD@{}",
            Text(), Authority()};
  }
  return {server::kBadPassword, "{}: {}", Text(), server::LoginFailure().what()};
}

std::string ServerUrl::Authority() const { return fulmar::Authority(host, port); }

std::optional<ServerUrl> ParseServerUrl(const std::string& url) {
  arrow::util::Uri parts;
  // A bare # in a password could make the text before it pass for a host and a port, which errors show.
  if (!parts.Parse(url).ok() || parts.host().empty() || parts.port() > UINT16_MAX || parts.path().size() > 1 ||
      !parts.query_string().empty() || url.find('#') != std::string::npos) {
    return std::nullopt;
  }
  const bool is_hive = parts.scheme() == "hive" || parts.scheme() == "thrift";
  const bool is_encrypted = parts.scheme() == "fulmars";
  if (!is_hive && !is_encrypted && parts.scheme() != "fulmar") return std::nullopt;
  if (is_hive && url.find('@') != std::string::npos) return std::nullopt;
  const uint16_t usual_port = is_hive ? kMetastorePort : http::HttpOptions().port;
  return ServerUrl{is_hive, parts.host(), parts.port() < 0 ? usual_port : static_cast<uint16_t>(parts.port()),
                   is_hive ? Credentials() : WithDefaults({parts.username(), parts.password()}), is_encrypted};
}

PostgresTarget FindPostgresTarget(const std::string& url) {
  if (url.starts_with("postgresql://") || url.starts_with("postgres://")) return {url, WithDefaults({})};
  const std::optional<ServerUrl> server = ParseServerUrl(url);
  if (!server || server->is_hive) {
    throw UsageError("--server takes a URL such as fulmar://127.0.0.1:8433 or postgresql://127.0.0.1:5433");
  }
  std::string found = "postgresql://" + fulmar::Authority(server->host, AskForPostgresPort(*server));
  if (server->is_encrypted) found += "?sslmode=verify-full&sslrootcert=" + store::EscapeUrlPart(Authorities());
  return {found, server->credentials};
}

}  // namespace fulmar::cli
