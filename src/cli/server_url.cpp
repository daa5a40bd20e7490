#include "cli/server_url.h"

#include <arrow/status.h>
#include <arrow/util/uri.h>

#include "cli/command.h"
#include "server/http/channel.h"
#include "server/http/http_server.h"
#include "sql/load/json_values.h"

namespace fulmar::cli {
namespace {

namespace http = server::http;

constexpr uint16_t kMetastorePort = 9083;

uint16_t AskForPostgresPort(const std::string& host, uint16_t http_port) {
  try {
    const http::Reply reply = http::Fetch(host, http_port, {.method = "GET", .target = std::string(http::kServerPath)});
    if (reply.status == http::Status::kOk) {
      for (const sql::JsonItem& member : sql::MembersOfJsonObject(reply.body)) {
        if (member.key == "postgres_port" && member.kind == sql::JsonItem::Kind::kNumber) return std::stoi(member.text);
      }
    }
    throw Error(http::kConnectionFailure, "its answer is {} {:?}", static_cast<int>(reply.status),
                reply.body.substr(0, 300));
  } catch (const Error& error) {
    throw Error(http::kConnectionFailure, "can't reach Fulmar's HTTP port at {}: {}", http::Authority(host, http_port),
                error.what());
  }
}

}  // namespace

std::string ServerUrl::Authority() const { return http::Authority(host, port); }

std::optional<ServerUrl> ParseServerUrl(const std::string& url) {
  arrow::util::Uri parts;
  if (!parts.Parse(url).ok() || parts.host().empty() || parts.port() > UINT16_MAX || parts.path().size() > 1 ||
      !parts.query_string().empty() || !parts.username().empty()) {
    return std::nullopt;
  }
  const bool is_hive = parts.scheme() == "hive" || parts.scheme() == "thrift";
  if (!is_hive && parts.scheme() != "fulmar") return std::nullopt;
  const uint16_t usual_port = is_hive ? kMetastorePort : http::HttpOptions().port;
  return ServerUrl{is_hive, parts.host(), parts.port() < 0 ? usual_port : static_cast<uint16_t>(parts.port())};
}

std::string PostgresUrl(const std::string& url) {
  if (url.starts_with("postgresql://") || url.starts_with("postgres://")) return url;
  const std::optional<ServerUrl> server = ParseServerUrl(url);
  if (!server || server->is_hive) {
    throw UsageError("--server takes a URL such as fulmar://127.0.0.1:8433 or postgresql://127.0.0.1:5433");
  }
  return "postgresql://" + http::Authority(server->host, AskForPostgresPort(server->host, server->port));
}

}  // namespace fulmar::cli
