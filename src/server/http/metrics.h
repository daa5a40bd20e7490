#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "server/http/errors.h"
#include "server/server.h"
#include "sql/database.h"

namespace fulmar::server::http {

// Counts HTTP's own work, and reports that with the rest of the server's. Thread-safe.
class Metrics {
 public:
  Metrics(sql::Database& database, std::shared_ptr<const ConnectionCounts> postgres_connections);
  ~Metrics();

  // `route` is one of a few fixed texts, and never what a client has sent.
  void CountRequest(std::string_view route, Status status, std::chrono::duration<double> time);

  // In Prometheus's text format.
  std::string Report() const;

  ConnectionCounts connections;
  std::atomic<uint64_t> rows_added = 0;
  std::atomic<uint64_t> stored_samples = 0;
  std::atomic<uint64_t> repeated_samples = 0;
  std::atomic<uint64_t> refused_samples = 0;
  std::atomic<uint64_t> broken_answers = 0;

 private:
  struct Requests;

  sql::Database& database_;
  std::shared_ptr<const ConnectionCounts> postgres_connections_;
  std::unique_ptr<Requests> requests_;
};

}  // namespace fulmar::server::http
