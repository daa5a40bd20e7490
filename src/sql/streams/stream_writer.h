#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "sql/database.h"
#include "sql/streams/definition.h"
#include "sql/streams/message.h"

namespace fulmar::sql {

class Connection;
struct BatchPlan;

// Commits a stream's messages together with its position. It is for one thread. After a call has thrown, only a new
// writer knows how far the stream got.
//
// A commit fails with sqlstate::kConflict if the stream has been altered or dropped, or another writer has moved it on.
class StreamWriter {
 public:
  // `stored` is the stream's definition. A request to `stop` cancels the write that is running.
  StreamWriter(Database& database, StreamKey key, std::string stored, const std::stop_token& stop);
  ~StreamWriter();

  const StreamDefinition& Definition() const { return stream_; }
  const TopicPosition& Position() const { return progress_.position; }

  // Throws if the stream does not fit its table as that now is.
  void CheckPlan();

  // Stores each message as rows or as an error, and moves on to `end`, which is past them all. Durable on return. If
  // it throws, it may have committed some of the first messages, with the position after them.
  void Write(std::span<Message> messages, const TopicPosition& end);

 private:
  void Commit(std::span<Message> messages, const TopicPosition& end);
  TopicPosition PositionAfter(std::span<const Message> messages) const;
  void WithPlan(const std::function<void(Connection&)>& work);

  const StreamKey key_;
  const std::string stored_;
  const StreamDefinition stream_;
  std::string mark_;
  StreamProgress progress_;
  std::unique_ptr<Session> session_;
  std::stop_callback<std::function<void()>> on_stop_;
  // The plan, and the definition of the table that it was made for.
  std::unique_ptr<BatchPlan> plan_;
  std::shared_ptr<const catalog::TableDefinition> planned_table_;
};

}  // namespace fulmar::sql
