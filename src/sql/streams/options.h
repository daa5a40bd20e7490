#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "sql/streams/definition.h"

namespace fulmar::sql {

enum class TopicEnd : uint8_t { kEarliest, kLatest };
enum class TombstoneRule : uint8_t { kSkip, kDelete, kReject };

struct StreamOptions {
  // Throws for an option of Fulmar's own that is missing or has a bad value.
  static StreamOptions Read(Properties options);

  std::string topic;
  bool is_json = true;
  char delimiter = ',';
  char quote = '"';
  // The unquoted CSV field that stands for NULL.
  std::string null_text;
  bool has_decimal_comma = false;
  std::string date_format;
  TombstoneRule tombstones = TombstoneRule::kSkip;
  TopicEnd start = TopicEnd::kEarliest;
  // Where to go on when the topic no longer has the stream's position. Unset, the stream waits for its user.
  std::optional<TopicEnd> reset;
  size_t batch_bytes = size_t{4} << 20;
  std::chrono::milliseconds batch_time{100};
  // All the others, which are librdkafka's.
  Properties client;
};

}  // namespace fulmar::sql
