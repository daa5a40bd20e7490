#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "base/alarm_clock.h"
#include "base/elastic_pool.h"
#include "server/accounts.h"
#include "server/event_loop.h"
#include "server/postgres/conversation.h"
#include "server/server.h"

namespace fulmar::server {

// What the I/O threads share. Thread-safe. It outlives them.
struct Hub {
  Hub(sql::Database& served, const ServerOptions& given)
      : database(served), options(given), accounts(served, given), roster(given.max_connections, *given.counts) {}

  sql::Database& database;
  const ServerOptions& options;
  Accounts accounts;
  postgres::Roster roster;
  std::atomic<size_t> sockets = 0;
  AlarmClock clock;
  ElasticPool small_workers{Priority::kProvisional};
  ElasticPool large_workers{Priority::kLow};
};

class Connection;

// A thread that reads and writes for some of the PostgreSQL clients, and answers what can be served at once.
class IoThread {
 public:
  explicit IoThread(Hub& hub);
  // Shuts down, and waits until every connection has closed.
  ~IoThread();

  // Any thread may call these three. The socket is connected and does not block, and is now this thread's to close.
  void Adopt(int socket, std::string client);
  // Has each connection shut down as soon as that interrupts nothing. No Adopt may follow.
  void CloseAtRest();
  // Cancels the running statements, and tells the clients that the server is stopping. No Adopt may follow.
  void ShutDown();

 private:
  friend class Connection;

  void Remove(const Connection* connection);
  void WatchForSilence();

  Hub& hub_;
  // Shared with whoever posts to it, since that call may still be returning when this thread has ended.
  std::shared_ptr<EventLoop> loop_ = std::make_shared<EventLoop>();
  std::map<const Connection*, std::shared_ptr<Connection>> connections_;
  std::vector<char> read_buffer_;
  std::optional<AlarmClock::Alarm> alarm_;
  bool is_draining_ = false;
  bool is_shutting_down_ = false;
  std::jthread thread_;
};

}  // namespace fulmar::server
