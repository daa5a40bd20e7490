#include "table/replica/wire.h"

#include <crc32c/crc32c.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/version.h"

namespace fulmar::table::replica {
namespace {

// Raised whenever a struct in messages.h changes, or the encoding of anything in one.
constexpr char kProtocolVersion = 1;

using Checksum = std::array<char, sizeof(uint32_t)>;

Checksum ChecksumOf(std::string_view bytes) { return std::bit_cast<Checksum>(crc32c::Crc32c(bytes)); }

}  // namespace

std::string StartMessage() { return {kProtocolVersion}; }

void EndMessage(std::string& message) {
  const Checksum checksum = ChecksumOf(message);
  message.append(checksum.begin(), checksum.end());
}

std::string_view FieldsOf(std::string_view message) {
  const std::string_view body = message.substr(0, message.size() - std::min(message.size(), sizeof(Checksum)));
  if (body.empty() || !std::ranges::equal(message.substr(body.size()), ChecksumOf(body))) {
    throw Error(sqlstate::kProtocolViolation, "a message of replication fails its checksum");
  }
  if (body.front() != kProtocolVersion) {
    throw Error(sqlstate::kUnsupported,
                "the other end has version {} of the replication protocol, and Fulmar {} has {}", int{body.front()},
                Version(), int{kProtocolVersion});
  }
  return body.substr(1);
}

}  // namespace fulmar::table::replica
