#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "server/tls.h"
#include "sql/database.h"

namespace fulmar::server {

// Of the clients of one protocol. Any thread may read them.
struct ConnectionCounts {
  std::atomic<uint64_t> open = 0;
  std::atomic<uint64_t> opened = 0;
  std::atomic<uint64_t> refused = 0;
};

// How a server that is stopping waits for HTTP's and Flight's clients. Any thread may use it.
struct Drain {
  // Work that is waited for, while it lives.
  class Work {
   public:
    // Throws once the drain has begun.
    explicit Work(Drain& drain);
    Work(const Work&) = delete;
    Work& operator=(const Work&) = delete;
    ~Work() { --drain_.unfinished; }

   private:
    Drain& drain_;
  };

  std::atomic<bool> has_begun = false;
  std::atomic<size_t> unfinished = 0;
};

struct ServerOptions {
  // `listen` as an address.
  std::string Host() const { return listen == "localhost" ? "127.0.0.1" : listen; }

  std::string listen = "127.0.0.1";
  // With none, and no user in the database, anyone may connect under any name.
  std::optional<std::string> admin_password;
  // If set, clients must use it.
  std::optional<TlsContext> tls;
  uint16_t postgres_port = 5433;  // With 0, the system picks one.
  unsigned max_connections = 1000;
  std::optional<unsigned> io_threads;  // By default one for each core.
  // How long a client may be silent between transactions, and in one. Zero is for ever.
  unsigned idle_seconds = 86'400;
  unsigned idle_transaction_seconds = 3600;
  // How long statements and transactions may go on after SIGTERM.
  std::chrono::seconds drain_timeout{0};
  std::shared_ptr<Drain> drain = std::make_shared<Drain>();
  std::shared_ptr<ConnectionCounts> counts = std::make_shared<ConnectionCounts>();

  // Told the port once clients can connect. None is answered until it returns.
  std::function<void(uint16_t)> on_listening;
  // Called when it has been told to stop, and takes no new connections. The open ones are served until it returns.
  std::function<void()> on_stopping;
  // Stops the server as SIGINT does.
  std::stop_token stop;
};

// Whether `address` is "localhost" or a loopback address.
bool IsLoopback(const std::string& address);

// Throws for an address or a password that can't be used.
void CheckOptions(const ServerOptions& options);

// Serves `database` until SIGINT or SIGTERM. After SIGTERM, it lets each client finish its statement and its
// transaction, for up to the drain's timeout. It then cancels what is running, rolls back what is open, and returns
// when every session has closed.
void Serve(sql::Database& database, const ServerOptions& options);

}  // namespace fulmar::server
