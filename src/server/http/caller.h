#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "server/http/socket.h"
#include "sql/database.h"

namespace fulmar::server::http {

// One connection, and the session that its requests run in. Any thread may call Cancel and IsCancelled.
class Caller {
 public:
  Caller(Socket socket, bool is_over_limit) : socket_(std::move(socket)), is_over_limit_(is_over_limit) {}

  const Socket& Connection() const { return socket_; }
  // If so, it was accepted only to be told that the server is full.
  bool IsOverLimit() const { return is_over_limit_; }

  // Says whose the session is, and closes one of another user.
  void ActAs(std::string user);
  // Opens one if there is none.
  sql::Session& Session(sql::Database& database);
  // Rolls back, and keeps what a request has left in the session from reaching the next request.
  void CloseSession();

  // Stops the running statement, and refuses later ones.
  void Cancel();
  bool IsCancelled() const;

  // For Call::ReceiveInMemory.
  std::string body_memory;

 private:
  const Socket socket_;
  const bool is_over_limit_;
  sql::SessionOptions options_;
  mutable std::mutex mutex_;
  std::unique_ptr<sql::Session> session_;
  bool is_cancelled_ = false;
};

}  // namespace fulmar::server::http
