#pragma once

#include <atomic>
#include <duckdb/common/types/value.hpp>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>

#include "base/shared_bytes.h"
#include "sql/distributed/messages.h"

namespace fulmar::sql::distributed {

class Worker;

// Where rows are read, and for whom.
struct Reading {
  Worker& worker;
  std::stop_token stop;
  // If set, what comes from other servers is added to it.
  std::atomic<uint64_t>* fetched_bytes = nullptr;
};

// Reads the sources of an input one after another. A holder sends no faster than they are read. Thread-safe.
class InputReader {
 public:
  InputReader(Reading reading, Input input) : reading_(std::move(reading)), input_(std::move(input)) {}

  // A message of whole chunks, or nothing after the last. Throws kLostRows.
  std::optional<SharedBytes> Next();
  // All that are left and are not NULL, in all columns.
  duckdb::vector<duckdb::Value> Values(const duckdb::vector<duckdb::LogicalType>& types);

 private:
  using Stream = std::function<std::optional<SharedBytes>()>;

  Stream Open(Source& source) const;

  const Reading reading_;
  std::mutex mutex_;
  Input input_;
  size_t source_ = 0;
  Stream stream_;
  uint64_t bytes_read_ = 0;
};

}  // namespace fulmar::sql::distributed
