#include "cli/status_server.h"

#include <array>
#include <utility>

#include "base/log.h"
#include "sql/access/passwords.h"
#include "store/http/digests.h"

namespace fulmar::cli {
namespace {

namespace http = server::http;

constexpr const char* kHost = "127.0.0.1";
constexpr size_t kMostConnections = 32;
constexpr std::chrono::seconds kTimeout{30};

http::Socket Listen(const StatusOptions& options) {
  http::Socket socket = http::Socket::Listen(kHost, options.port);
  Log(LogLevel::kInfo, "listening on {}://{}", options.tls ? "https" : "http", Authority(kHost, socket.LocalPort()));
  return socket;
}

}  // namespace

StatusServer::StatusServer(StatusOptions options, std::function<replicate::Status()> status)
    : options_(std::move(options)),
      status_(std::move(status)),
      listener_(Listen(options_), kMostConnections, [this](http::Caller& caller) { Serve(caller); }, options_.tls) {}

void StatusServer::CheckCaller(const http::Request& request, const http::Caller& caller) const {
  namespace access = sql::access;
  if (options_.tls && !caller.Connection().IsEncrypted()) throw http::TlsRequired();
  if (!options_.password) return;
  const std::string right = "Basic " + store::Base64(fmt::format("{}:{}", server::kAdministrator, *options_.password));
  const std::string given = request.Header("Authorization").value_or("");
  if (!access::EqualInConstantTime(access::Sha256(given), access::Sha256(right))) throw server::LoginFailure();
}

void StatusServer::Answer(const http::Request& request, const http::Caller& caller, http::Channel& channel) const {
  options_.password ? http::RequireOwnOrigin(request) : http::RequireLocalCaller(request);
  const std::string_view path = request.method == "GET" || request.method == "HEAD" ? request.Path() : "";
  if (path == "/healthz") return channel.Send(http::Status::kOk, http::kPlainType, "ok\n");
  CheckCaller(request, caller);
  if (path == "/metrics") return channel.Send(http::Status::kOk, http::kMetricsType, status_().Metrics());
  if (path != kStatusPath) {
    throw http::Refusal(http::Status::kNotFound, sqlstate::kUndefinedObject,
                        "a replicator answers only GET /healthz, /metrics and {}", kStatusPath);
  }
  const bool is_json =
      http::Negotiate(request, std::array<std::string_view, 2>{http::kJsonType, "text/plain"}) == http::kJsonType;
  channel.Send(http::Status::kOk, is_json ? http::kJsonType : http::kPlainType,
               is_json ? status_().Json() : status_().Text());
}

void StatusServer::Serve(const http::Caller& caller) const {
  try {
    http::Channel channel(caller.Connection(), kTimeout);
    try {
      const std::optional<http::Request> request = channel.ReadRequest();
      if (!request) return;
      channel.CloseAfterAnswer();
      Answer(*request, caller, channel);
    } catch (const Error& error) {
      const http::Status status = http::StatusOf(error);
      channel.Send(status, http::kJsonType, http::ErrorBody(error), http::HeadersFor(status));
    }
    channel.Linger();
  } catch (const std::exception& error) {
    Log(LogLevel::kDebug, "HTTP: {}", error.what());
  }
}

}  // namespace fulmar::cli
