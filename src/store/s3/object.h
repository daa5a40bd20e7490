#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "store/file_status.h"
#include "store/s3/bucket.h"

namespace fulmar::store::s3 {

// The cheapest checksum that an object has of all its bytes.
struct WholeChecksum {
  enum class Kind : uint8_t { kNone, kCrc32c, kCrc64Nvme, kCrc32, kMd5 };
  Kind kind = Kind::kNone;
  std::string text;  // A CRC in base64, or an MD5 in hexadecimal.
};

struct Object {
  FileStatus status;  // With no name. Its version is the ETag.
  WholeChecksum checksum;
};

inline constexpr const char* kAskForChecksum = "x-amz-checksum-mode: ENABLED";

// From the headers of a HEAD or a GET. That of a range gives no CRC, and the size of the range.
Object DescribeObject(const HttpResponse& response);
// Nothing if there is no such object.
std::optional<Object> HeadObject(Bucket& bucket, const std::string& key);

// The digits of an ETag that has the form of an MD5, which under some kinds of encryption it is not.
std::optional<std::string> Md5OfEtag(std::string_view etag);
// The header that keeps a file's time beside its object, in the form that rclone uses.
std::string TimeHeader(int64_t modified_ns);

}  // namespace fulmar::store::s3
