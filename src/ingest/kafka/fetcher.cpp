#include "ingest/kafka/fetcher.h"

#include <algorithm>
#include <utility>

namespace fulmar::ingest::kafka {
namespace {

using Clock = std::chrono::steady_clock;

// What counts towards a batch for each message, besides its key and value.
constexpr size_t kMessageOverheadBytes = 64;
// How many messages are taken between looks at the clock.
constexpr int kMessagesPerReceive = 1024;

std::string_view View(const void* bytes, size_t size) { return {static_cast<const char*>(bytes), size}; }

sql::Message ToMessage(const rd_kafka_message_t& received) {
  sql::Message message{.partition = received.partition, .offset = received.offset};
  if (received.key != nullptr) message.key = View(received.key, received.key_len);
  if (received.payload != nullptr) message.value = View(received.payload, received.len);
  if (const int64_t time = rd_kafka_message_timestamp(&received, nullptr); time >= 0) {
    message.timestamp_milliseconds = time;
  }
  return message;
}

}  // namespace

Fetcher::Fetcher(sql::StreamOptions options, const sql::Offsets& start)
    : options_(std::move(options)),
      client_(options_.client),
      topic_(rd_kafka_topic_new(client_.Handle(), options_.topic.c_str(), nullptr)),
      queue_(rd_kafka_queue_new(client_.Handle())) {
  for (const auto& [partition, offset] : start) {
    if (!topic_ || rd_kafka_consume_start_queue(topic_.get(), partition, offset, queue_.get()) != 0) {
      const char* reason = rd_kafka_err2str(rd_kafka_last_error());
      StopPartitions();
      throw client_.Failure(fmt::format("read partition {}", partition), reason);
    }
    next_[partition] = offset;
  }
}

Fetcher::~Fetcher() { StopPartitions(); }

void Fetcher::StopPartitions() {
  for (const auto& [partition, offset] : next_) rd_kafka_consume_stop(topic_.get(), partition);
}

FetchedBatch Fetcher::Next(std::chrono::milliseconds patience, const std::stop_token& stop) {
  FetchedBatch batch;
  const sql::Offsets start = next_;
  Clock::time_point deadline = Clock::now() + patience;
  bool has_begun = false;
  size_t bytes = 0;
  for (auto now = Clock::now(); now < deadline && bytes < options_.batch_bytes && !stop.stop_requested();
       now = Clock::now()) {
    client_.NextAnswer({});
    const auto wait = std::min(kWaitSlice, std::chrono::ceil<std::chrono::milliseconds>(deadline - now));
    bytes += Receive(wait, options_.batch_bytes - bytes, batch);
    if (!has_begun && next_ != start) {
      has_begun = true;
      deadline = Clock::now() + options_.batch_time;
    }
  }
  batch.end = next_;
  return batch;
}

size_t Fetcher::Receive(std::chrono::milliseconds wait, size_t room_bytes, FetchedBatch& batch) {
  size_t bytes = 0;
  for (int count = 0; count < kMessagesPerReceive && bytes < room_bytes; ++count) {
    Owned<rd_kafka_message_t, rd_kafka_message_destroy> received(
        rd_kafka_consume_queue(queue_.get(), count == 0 ? static_cast<int>(wait.count()) : 0));
    if (!received) break;
    if (received->err != RD_KAFKA_RESP_ERR_NO_ERROR && received->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      throw client_.Failure(fmt::format(R"(read partition {} of topic "{}")", received->partition, options_.topic),
                            rd_kafka_message_errstr(received.get()));
    }
    int64_t& next = next_.at(received->partition);
    if (received->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      next = std::max(next, received->offset);
      continue;
    }
    if (received->offset < next) {
      throw client_.Failure(fmt::format(R"(read partition {} of topic "{}")", received->partition, options_.topic),
                            fmt::format("it went back from offset {} to {}", next, received->offset));
    }
    next = received->offset + 1;
    bytes += received->len + received->key_len + kMessageOverheadBytes;
    batch.messages.push_back(ToMessage(*received));
    batch.buffers.push_back(std::move(received));
  }
  return bytes;
}

}  // namespace fulmar::ingest::kafka
