#pragma once

#include <fmt/ranges.h>

#include <memory>
#include <mutex>
#include <semaphore>
#include <string>
#include <vector>

#include "catalog/postgres_connection.h"

namespace fulmar::cluster {

using catalog::PostgresConnection;
using catalog::PostgresRows;
using catalog::PostgresValue;

// One process's sessions with the cluster's catalog. Thread-safe.
class PostgresPool {
 public:
  PostgresPool(std::string url, std::string session_name) : url_(std::move(url)), name_(std::move(session_name)) {}

  // The application name of each session, by which other servers end them once this one has lost its lease.
  const std::string& SessionName() const { return name_; }
  // One that the caller keeps.
  std::unique_ptr<PostgresConnection> Connect() const;

  // For a statement that may safely run twice. Throws kUnavailable if PostgreSQL can't be reached.
  PostgresRows Run(const char* sql, const std::vector<PostgresValue>& values = {});

 private:
  static constexpr ptrdiff_t kMostSessions = 4;

  PostgresRows RunOnce(const char* sql, const std::vector<PostgresValue>& values);

  const std::string url_;
  const std::string name_;
  std::counting_semaphore<kMostSessions> room_{kMostSessions};
  std::mutex mutex_;
  std::vector<std::unique_ptr<PostgresConnection>> idle_;
};

// An array of numbers, or of texts that need no quotes.
template <typename Range>
std::string PostgresArray(const Range& elements) {
  return fmt::format("{{{}}}", fmt::join(elements, ","));
}

}  // namespace fulmar::cluster
