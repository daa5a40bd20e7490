#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "replicate/status.h"
#include "server/http/listener.h"

namespace fulmar::cli {

inline constexpr std::string_view kStatusPath = "/v1/status";

// Serves a replicator's /metrics, /healthz and status on loopback, on threads of its own, for as long as it lives.
class StatusServer {
 public:
  // With port 0, the system picks one. `status` is called by many threads.
  StatusServer(uint16_t port, std::function<replicate::Status()> status);

 private:
  void Serve(const server::http::Caller& caller) const;

  const std::function<replicate::Status()> status_;
  server::http::Listener listener_;
};

}  // namespace fulmar::cli
