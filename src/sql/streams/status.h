#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sql/database.h"
#include "sql/streams/definition.h"

namespace fulmar::sql {

// What a stream's consumer knows and does not store.
struct StreamStatus {
  enum class State : uint8_t { kStopped, kStarting, kRunning, kRetrying };

  State state = State::kStopped;
  // How far each partition can be read. Empty while that is not known.
  Offsets ends;
  uint64_t faults = 0;
  std::string last_error;
  std::chrono::system_clock::time_point last_error_at;
};

// Where consumers post their status. Thread-safe.
class StatusBoard {
 public:
  // It lasts as long as the database.
  static StatusBoard& Of(Database& database);

  void Post(const StreamKey& stream, StreamStatus status);
  void Remove(const StreamKey& stream);
  StreamStatus Read(const StreamKey& stream) const;

 private:
  mutable std::mutex mutex_;
  std::map<StreamKey, StreamStatus> statuses_;
};

// All that is known about one stream.
struct StreamReport {
  std::string_view State() const;
  // How many offsets the stream is behind, if that is known.
  std::optional<int64_t> Lag() const;

  std::string schema;
  std::string table;
  // Only the name is set if the stream's stored form can't be read. The last error then says why.
  StreamDefinition definition;
  StreamProgress progress;
  StreamStatus status;
};

// Does no I/O, and needs no session.
std::vector<StreamReport> ReportStreams(Database& database);

}  // namespace fulmar::sql
