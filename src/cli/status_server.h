#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "replicate/status.h"
#include "server/http/channel.h"
#include "server/http/listener.h"

namespace fulmar::cli {

inline constexpr std::string_view kStatusPath = "/v1/status";

struct StatusOptions {
  // With 0, the system picks one.
  uint16_t port = 0;
  // If these are set, all but /healthz needs them. The password is that of the user admin.
  std::optional<server::TlsContext> tls;
  std::optional<std::string> password;
};

// Serves a replicator's /metrics, /healthz and status on loopback, on threads of its own, for as long as it lives.
class StatusServer {
 public:
  // `status` is called by many threads.
  StatusServer(StatusOptions options, std::function<replicate::Status()> status);

 private:
  void Serve(const server::http::Caller& caller) const;
  void CheckCaller(const server::http::Request& request, const server::http::Caller& caller) const;
  void Answer(const server::http::Request& request, const server::http::Caller& caller,
              server::http::Channel& channel) const;

  const StatusOptions options_;
  const std::function<replicate::Status()> status_;
  server::http::Listener listener_;
};

}  // namespace fulmar::cli
