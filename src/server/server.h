#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "sql/database.h"

namespace fulmar::server {

// Of PostgreSQL clients. Any thread may read them.
struct ConnectionCounts {
  std::atomic<uint64_t> open = 0;
  std::atomic<uint64_t> opened = 0;
  std::atomic<uint64_t> refused = 0;
};

struct ServerOptions {
  std::string listen = "127.0.0.1";
  // With none, anyone may connect under any name.
  std::optional<std::string> admin_password;
  uint16_t postgres_port = 5433;  // With 0, the system picks one.
  unsigned max_connections = 1000;
  std::optional<unsigned> io_threads;  // By default one for each core.
  std::shared_ptr<ConnectionCounts> counts = std::make_shared<ConnectionCounts>();

  // Told the port once clients can connect. None is answered until it returns.
  std::function<void(uint16_t)> on_listening;
  // Called when it has been told to stop, and takes no new connections. The open ones are served until it returns.
  std::function<void()> drain;
  // Stops the server as a signal does.
  std::stop_token stop;
};

// Whether `address` is "localhost" or a loopback address.
bool IsLoopback(const std::string& address);

// Throws for an address or a password that can't be used, and for an address beyond loopback with no password.
void CheckAccess(const ServerOptions& options);

// Serves `database` until SIGINT or SIGTERM. Then it cancels the running statements, rolls back the open transactions,
// and returns when every session has closed.
void Serve(sql::Database& database, const ServerOptions& options);

}  // namespace fulmar::server
