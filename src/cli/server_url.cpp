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

std::string PostgresUrl(const std::string& url) {
  if (url.starts_with("postgresql://") || url.starts_with("postgres://")) return url;
  arrow::util::Uri parts;
  if (!parts.Parse(url).ok() || parts.scheme() != "fulmar" || parts.host().empty() || parts.port() > UINT16_MAX ||
      parts.path().size() > 1 || !parts.query_string().empty() || !parts.username().empty()) {
    throw UsageError("--server takes a URL such as fulmar://127.0.0.1:8433 or postgresql://127.0.0.1:5433");
  }
  const uint16_t http_port = parts.port() < 0 ? http::HttpOptions().port : parts.port();
  return "postgresql://" + http::Authority(parts.host(), AskForPostgresPort(parts.host(), http_port));
}

}  // namespace fulmar::cli
