#pragma once

#include <chrono>
#include <stop_token>
#include <string>
#include <thread>

#include "sql/database.h"
#include "sql/streams/options.h"
#include "sql/streams/status.h"

namespace fulmar::sql {
class StreamWriter;
}

namespace fulmar::ingest::kafka {

class TopicInspector;
struct TopicShape;

// Runs one definition of a stream on a thread of its own, until it is destroyed.
//
// After any fault it drops its connections and all that it has fetched, and starts again from the position that is
// committed. So no fault can make it skip or repeat a message.
class Consumer {
 public:
  Consumer(sql::Database& database, sql::StreamKey key, std::string stored);
  ~Consumer();

  const std::string& StoredDefinition() const { return stored_; }
  // Returns at once, so that many consumers can stop together.
  void RequestStop() { thread_.request_stop(); }

 private:
  void Run(const std::stop_token& stop);
  void Attempt(const std::stop_token& stop);
  TopicShape Locate(TopicInspector& inspector, sql::StreamWriter& writer, const sql::StreamOptions& options);
  void Read(const TopicShape& shape, TopicInspector& inspector, sql::StreamWriter& writer,
            const sql::StreamOptions& options, const std::stop_token& stop);
  void Watch(TopicInspector& inspector, const sql::StreamWriter& writer, const std::stop_token& stop);
  bool IsCurrent() const;
  void NoteRunning();
  void NoteError(const std::string& error, bool is_logged);

  sql::Database& database_;
  sql::StatusBoard& board_;
  const sql::StreamKey key_;
  const std::string stored_;
  // These two belong to the thread.
  sql::StreamStatus status_;
  std::chrono::milliseconds retry_delay_;
  std::jthread thread_;
};

}  // namespace fulmar::ingest::kafka
