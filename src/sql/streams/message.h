#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace fulmar::sql {

// One message of a topic. It owns none of its bytes.
struct Message {
  bool IsTombstone() const { return value.data() == nullptr; }
  // Also true of a tombstone.
  bool IsBlank() const { return value.find_first_not_of(" \t\r\n") == std::string_view::npos; }

  int32_t partition = 0;
  int64_t offset = 0;
  std::optional<int64_t> timestamp_milliseconds;
  // Each has no data if it is NULL.
  std::string_view key;
  std::string_view value;
  // For CSV. A blank message has none.
  std::span<const std::string_view> fields;
  // Why it goes to the error table. Empty until that is known.
  std::string fault;
};

}  // namespace fulmar::sql
