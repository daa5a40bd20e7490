#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

#include "sql/database.h"

namespace fulmar::server {

struct ServerOptions {
  std::string listen = "127.0.0.1";
  uint16_t postgres_port = 5433;  // With 0, the system picks one.
  unsigned max_connections = 1000;

  // Told the port once clients can connect. None is answered until it returns.
  std::function<void(uint16_t)> on_listening;
  // Stops the server as a signal does.
  std::stop_token stop;
};

// Throws unless `address` is "localhost" or a loopback address. With no authentication, no other is safe.
void CheckListenAddress(const std::string& address);

// Serves `database` until SIGINT or SIGTERM. Then it cancels the running statements, rolls back the open transactions,
// and returns when every session has closed.
void Serve(sql::Database& database, const ServerOptions& options);

}  // namespace fulmar::server
