#include "sql/streams/message_vectors.h"

#include <algorithm>
#include <duckdb/common/vector/flat_vector.hpp>
#include <optional>

namespace fulmar::sql {
namespace {

using duckdb::LogicalType;

// Some 140,000 years. A producer can send any number.
constexpr int64_t kLatestMilliseconds = (int64_t{1} << 62) / 1000;

template <typename T, typename Read>
void AddVector(std::span<Message* const> messages, const LogicalType& type, duckdb::DataChunk& rows, const Read& read) {
  duckdb::Vector& vector = rows.data.emplace_back(type, messages.size());
  duckdb::FlatVector::SetSize(vector, messages.size());
  T* values = duckdb::FlatVector::GetDataMutable<T>(vector);
  for (size_t row = 0; row < messages.size(); ++row) {
    if (const std::optional<T> value = read(*messages[row])) {
      values[row] = *value;
    } else {
      duckdb::FlatVector::SetNull(vector, row, true);
    }
  }
}

std::optional<duckdb::timestamp_tz_t> TimestampOf(const Message& message) {
  const int64_t milliseconds = message.timestamp_milliseconds.value_or(-1);
  if (milliseconds < 0 || milliseconds > kLatestMilliseconds) return std::nullopt;
  return duckdb::timestamp_tz_t(milliseconds * 1000);
}

}  // namespace

const duckdb::child_list_t<LogicalType>& EnvelopeColumns() {
  static const duckdb::child_list_t<LogicalType> kColumns = {{"_partition", LogicalType::INTEGER},
                                                             {"_offset", LogicalType::BIGINT},
                                                             {"_timestamp", LogicalType::TIMESTAMP_TZ},
                                                             {"_key", LogicalType::BLOB}};
  return kColumns;
}

bool IsEnvelopeColumn(const std::string& name) {
  return std::ranges::any_of(EnvelopeColumns(), [&](const auto& column) { return column.first == name; });
}

void AddEnvelopeVectors(std::span<Message* const> messages, duckdb::DataChunk& rows) {
  AddVector<int32_t>(messages, LogicalType::INTEGER, rows, [](const Message& message) { return message.partition; });
  AddVector<int64_t>(messages, LogicalType::BIGINT, rows, [](const Message& message) { return message.offset; });
  AddVector<duckdb::timestamp_tz_t>(messages, LogicalType::TIMESTAMP_TZ, rows, TimestampOf);
  AddBlobVector(messages, &Message::key, rows);
}

void AddBlobVector(std::span<Message* const> messages, std::string_view Message::* bytes, duckdb::DataChunk& rows) {
  AddVector<duckdb::string_t>(messages, LogicalType::BLOB, rows, [&](const Message& message) {
    const std::string_view blob = message.*bytes;
    return blob.data() == nullptr ? std::nullopt
                                  : std::optional(duckdb::string_t(blob.data(), static_cast<uint32_t>(blob.size())));
  });
}

}  // namespace fulmar::sql
