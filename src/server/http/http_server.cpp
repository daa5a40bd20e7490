#include "server/http/http_server.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "base/log.h"
#include "base/version.h"
#include "cluster/node.h"
#include "server/caught_error.h"
#include "server/http/call.h"
#include "server/http/console.h"
#include "server/http/listener.h"
#include "server/http/metrics.h"
#include "server/text_values.h"
#include "table/replica/wire.h"

namespace fulmar::server::http {
namespace {

constexpr std::string_view kRowsPath = "/v1/tables/NAME/rows";

// The NAME in a path like kRowsPath, or nothing.
std::string_view TableIn(std::string_view path) {
  constexpr std::string_view kBefore = "/v1/tables/";
  constexpr std::string_view kAfter = "/rows";
  if (!path.starts_with(kBefore) || !path.substr(kBefore.size()).ends_with(kAfter)) return {};
  return path.substr(kBefore.size(), path.size() - kBefore.size() - kAfter.size());
}

}  // namespace

class HttpServer::Router {
 public:
  Router(sql::Database& database, const ServerOptions& server, const HttpOptions& options, Socket socket)
      : port(socket.LocalPort()),
        max_connections_(server.max_connections),
        timeout_(options.timeout_seconds),
        requires_tls_(server.tls.has_value()),
        drain_(server.drain),
        accounts_(database, server),
        resources_{database, options.max_body_bytes},
        metrics_(database, server.counts),
        listener_(std::move(socket), server.max_connections, [this](Caller& caller) { Serve(caller); }, server.tls) {}

  const uint16_t port;
  std::atomic<uint16_t> postgres_port = 0;

 private:
  // Who may call a route, once the server has users. Those that run SQL leave the rest to the session.
  enum class Audience : uint8_t { kProbes, kAnyone, kUsers, kReadersOfAll, kAdministrators };

  struct Route {
    std::string_view path;
    std::string_view method;
    void (*answer)(Router& router, Call& call);
    Audience audience = Audience::kUsers;
  };

  static const Route* FindRoute(std::string_view path) {
    static constexpr auto kRoutes = std::to_array<Route>({
        {"/", "GET", [](Router&, Call& call) { AnswerConsole(call); }, Audience::kAnyone},
        {"/healthz", "GET", [](Router&, Call& call) { call.channel.Send(Status::kOk, kPlainType, "ok\n"); },
         Audience::kProbes},
        {"/readyz", "GET", [](Router& router, Call& call) { router.AnswerReady(call); }, Audience::kProbes},
        {"/metrics", "GET",
         [](Router& router, Call& call) { call.channel.Send(Status::kOk, kMetricsType, router.metrics_.Report()); },
         Audience::kReadersOfAll},
        {kServerPath, "GET", [](Router& router, Call& call) { router.AnswerServer(call); }},
        {"/v1/sql", "POST", [](Router&, Call& call) { AnswerSql(call); }},
        {"/v1/prometheus/write", "POST",
         [](Router& router, Call& call) { AnswerPrometheusWrite(call, router.metrics_); }},
        {table::replica::kCallPath, "POST", [](Router&, Call& call) { AnswerReplication(call); },
         Audience::kAdministrators},
        {kRowsPath, "POST",
         [](Router& router, Call& call) {
           router.metrics_.rows_added += AnswerRows(call, PercentDecoded(TableIn(call.request.Path())));
         }},
    });
    if (IsConsolePath(path)) return &kRoutes.front();
    if (path.starts_with(table::replica::kCallPath)) path = table::replica::kCallPath;
    const auto* found = std::ranges::find(kRoutes, TableIn(path).empty() ? path : kRowsPath, &Route::path);
    return found == kRoutes.end() ? nullptr : found;
  }

  void Serve(Caller& caller) {
    ++(caller.IsOverLimit() ? metrics_.connections.refused : metrics_.connections.opened);
    ++metrics_.connections.open;
    try {
      Channel channel(caller.Connection(), timeout_);
      while (AnswerNext(caller, channel) && channel.IsOpen()) {
      }
      caller.CloseSession();
      channel.Linger();
    } catch (const std::exception& exception) {
      Log(LogLevel::kDebug, "HTTP: {}", exception.what());
    }
    --metrics_.connections.open;
  }

  // Returns false if there was no further request. Throws if the connection breaks.
  bool AnswerNext(Caller& caller, Channel& channel) {
    const Route* route = nullptr;
    Clock::time_point start = Clock::now();
    Status status = Status::kOk;
    try {
      const std::optional<Request> request = channel.ReadRequest();
      if (!request) return false;
      start = Clock::now();
      route = FindRoute(request->Path());
      Call call(*request, channel, caller, resources_);
      Check(call, route);
      // A replicator goes on being served while the server drains, and is not waited for.
      std::optional<Drain::Work> work;
      if (route->method == "POST" && route->audience == Audience::kUsers) work.emplace(*drain_);
      route->answer(*this, call);
    } catch (const Error& error) {
      const bool is_own = route == nullptr || dynamic_cast<const BrokenConnection*>(&error) != nullptr;
      if (error.State() == kConnectionFailure && is_own) throw;
      status = AnswerError(error, route, caller, channel);
    } catch (const std::exception&) {
      status = AnswerError(CaughtError(), route, caller, channel);
    }
    metrics_.CountRequest(route == nullptr ? "other" : route->path, status, Clock::now() - start);
    return true;
  }

  void CheckCaller(const Call& call, Audience audience) {
    if (requires_tls_ && audience != Audience::kProbes && !call.caller.Connection().IsEncrypted()) {
      call.channel.CloseAfterAnswer();
      throw TlsRequired();
    }
    if (accounts_.IsOpen()) {
      RequireLocalCaller(call.request);
      return call.caller.ActAs({});
    }
    // Any Host will do: a page whose name has been pointed at this machine has no password.
    RequireOwnOrigin(call.request);
    if (audience == Audience::kProbes || audience == Audience::kAnyone) return;
    call.caller.ActAs(accounts_.Authenticate(call.request.Header("Authorization").value_or(""), call.caller.Address()));
    if (audience == Audience::kReadersOfAll) RequireReaderOfAll(resources_.database, call.caller.Who());
    if (audience == Audience::kAdministrators) {
      RequireAdministrator(resources_.database, call.caller.Who(), "replicating, promoting or backing up");
    }
  }

  void Check(const Call& call, const Route* route) {
    const std::string& method = call.request.method;
    if (call.caller.IsOverLimit()) call.channel.CloseAfterAnswer();
    CheckCaller(call, route == nullptr ? Audience::kUsers : route->audience);
    if (route == nullptr) {
      throw Refusal(Status::kNotFound, sqlstate::kUndefinedObject, "there is nothing at {:.200}", call.request.Path());
    }
    if (method != route->method && (method != "HEAD" || route->method != "GET")) {
      throw Refusal(Status::kMethodNotAllowed, sqlstate::kUnsupported, "{} takes {}, not {:.20}", route->path,
                    route->method, method);
    }
    // A server that is full is still alive, and is the one whose metrics are wanted.
    if (call.caller.IsOverLimit() && route->method == "POST") {
      throw Error(sqlstate::kTooManyConnections, "too many HTTP connections: --max-connections is {}",
                  max_connections_);
    }
  }

  Status AnswerError(const Error& error, const Route* route, Caller& caller, Channel& channel) {
    caller.CloseSession();
    if (error.State() == sqlstate::kCancelled && caller.IsCancelled()) {
      channel.CloseAfterAnswer();
      const Error stopped(sqlstate::kShuttingDown,
                          "cancelled: the server is stopping, or the client has closed its end");
      return AnswerError(stopped, route, caller, channel);
    }
    const Status status = StatusOf(error);
    if (status == Status::kInternalError) Log(LogLevel::kError, "HTTP: {}", error.what());
    if (channel.HasSent()) {
      ++metrics_.broken_answers;
      channel.Break("\n" + ErrorBody(error));
      return status;
    }
    Pairs headers = HeadersFor(status);
    if (status == Status::kMethodNotAllowed) headers = {{"Allow", route->method == "GET" ? "GET, HEAD" : "POST"}};
    channel.Send(status, kJsonType, ErrorBody(error), std::move(headers));
    return status;
  }

  uint16_t ReadyPort() const {
    if (postgres_port == 0) throw Error("57P03", "the server is starting");
    return postgres_port;
  }

  void AnswerReady(Call& call) const {
    ReadyPort();
    if (const cluster::Node* node = resources_.database.Node();
        drain_->has_begun || (node != nullptr && !node->IsReady())) {
      throw Error(cluster::kRefused, "the server is draining, or can't renew its lease");
    }
    call.channel.Send(Status::kOk, kPlainType, "ready\n");
  }

  void AnswerServer(Call& call) const {
    const std::string body = fmt::format(R"({{"version":{},"postgres_port":{}}})", JsonString(Version()), ReadyPort());
    call.channel.Send(Status::kOk, kJsonType, body + "\n");
  }

  const unsigned max_connections_;
  const std::chrono::seconds timeout_;
  const bool requires_tls_;
  const std::shared_ptr<Drain> drain_;
  Accounts accounts_;
  Resources resources_;
  Metrics metrics_;
  Listener listener_;  // Last, since its threads use all the rest.
};

HttpServer::HttpServer(sql::Database& database, const ServerOptions& server, const HttpOptions& options) {
  const std::string host = server.Host();
  router_ = std::make_unique<Router>(database, server, options, Socket::Listen(host, options.port));
  Log(LogLevel::kInfo, "listening on {}://{}", server.tls ? "https" : "http", Authority(host, Port()));
}

HttpServer::~HttpServer() = default;

uint16_t HttpServer::Port() const { return router_->port; }

void HttpServer::SetPostgresPort(uint16_t port) { router_->postgres_port = port; }

}  // namespace fulmar::server::http
