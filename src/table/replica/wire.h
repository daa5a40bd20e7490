#pragma once

#include <string>
#include <string_view>

#include "base/struct_codec.h"

// A message is the protocol's version, its fields, and a CRC32C of both.
namespace fulmar::table::replica {

// POST to this, followed by the name of a call.
inline constexpr std::string_view kCallPath = "/v1/replication/";
inline constexpr uint64_t kMostMessageBytes = uint64_t{2} << 30;

std::string StartMessage();
void EndMessage(std::string& message);
// Throws if the message is damaged, or is of another version.
std::string_view FieldsOf(std::string_view message);

template <typename Message>
std::string ToWire(const Message& fields) {
  std::string message = StartMessage();
  codec::Put(fields, message);
  EndMessage(message);
  return message;
}

template <typename Message>
Message FromWire(std::string_view message) {
  return DecodeFields<Message>(FieldsOf(message));
}

}  // namespace fulmar::table::replica
