#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <vector>

#include "ingest/kafka/client.h"
#include "sql/streams/message.h"
#include "sql/streams/options.h"

namespace fulmar::ingest::kafka {

// Messages, in order within each partition. It must not outlive its fetcher.
struct FetchedBatch {
  std::vector<sql::Message> messages;
  // Past the messages, and past any transaction markers and aborted messages that end a partition.
  sql::Offsets end;
  std::vector<Owned<rd_kafka_message_t, rd_kafka_message_destroy>> buffers;
};

// Reads the partitions of one topic from given offsets. librdkafka fetches ahead until its queue is full.
class Fetcher {
 public:
  Fetcher(sql::StreamOptions options, const sql::Offsets& start);
  ~Fetcher();

  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;

  // Returns when the batch is full or old enough, or has stayed empty for `patience`, or on `stop`. Throws for any
  // error that librdkafka does not retry, such as an offset that is out of range.
  FetchedBatch Next(std::chrono::milliseconds patience, const std::stop_token& stop);

 private:
  // Returns about how much memory the messages take.
  size_t Receive(std::chrono::milliseconds wait, size_t room_bytes, FetchedBatch& batch);
  void StopPartitions();

  sql::StreamOptions options_;
  Client client_;
  Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
  Queue queue_;
  // Has the partitions that have been started.
  sql::Offsets next_;
};

}  // namespace fulmar::ingest::kafka
