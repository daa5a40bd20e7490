#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

#include "ingest/kafka/client.h"
#include "sql/streams/options.h"

namespace fulmar::ingest::kafka {

struct TopicShape {
  bool operator==(const TopicShape&) const = default;

  // It changes when the topic is deleted and made again.
  std::string id;
  int32_t partitions = 0;
};

// Asks the cluster about one topic. It has connections of its own, since a broker answers each connection in order and
// holds a fetch until there are messages. Each call waits for the answer, and throws if none comes or on `stop`.
class TopicInspector {
 public:
  TopicInspector(const sql::StreamOptions& options, std::stop_token stop);
  ~TopicInspector();

  TopicShape Describe();
  // The latest offset is that of the first open transaction, if there is one.
  sql::Offsets Offsets(const TopicShape& shape, sql::TopicEnd end);

 private:
  using Request = Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy>;

  Request NewRequest(rd_kafka_admin_op_t kind) const;
  Event Answer();
  Error Failure(std::string_view reason) const;

  Client client_;
  std::string topic_;
  std::stop_token stop_;
  bool awaits_answer_ = false;
};

}  // namespace fulmar::ingest::kafka
