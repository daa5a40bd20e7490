#include "store/s3/object.h"

#include <curl/curl.h>

#include <cmath>
#include <cstdlib>

#include "store/http/digests.h"

namespace fulmar::store::s3 {
namespace {

constexpr int64_t kSecondNs = 1'000'000'000;
constexpr const char* kTimeHeader = "x-amz-meta-mtime";

std::optional<int64_t> ModifiedNs(const HttpResponse& response) {
  if (const std::optional<std::string> stated = response.Header(kTimeHeader)) {
    char* end = nullptr;
    const long double ns = std::strtold(stated->c_str(), &end) * kSecondNs;
    if (!stated->empty() && *end == '\0' && std::abs(ns) < 0x1p63L) return std::llround(ns);
  }
  const time_t uploaded = curl_getdate(response.Header("Last-Modified").value_or("").c_str(), nullptr);
  if (uploaded < 0 || uploaded > INT64_MAX / kSecondNs) return std::nullopt;
  return uploaded * kSecondNs;
}

WholeChecksum ChecksumOf(const HttpResponse& response, std::string_view etag) {
  using enum WholeChecksum::Kind;
  for (const auto& [kind, name] :
       {std::pair(kCrc32c, "x-amz-checksum-crc32c"), std::pair(kCrc64Nvme, "x-amz-checksum-crc64nvme"),
        std::pair(kCrc32, "x-amz-checksum-crc32")}) {
    // One that ends with a count, as in "-3", is a checksum of the parts' checksums.
    std::optional<std::string> text = response.Header(name);
    if (text && text->ends_with('=') && response.Header("x-amz-checksum-type") != "COMPOSITE") {
      return {kind, std::move(*text)};
    }
  }
  const bool is_opaque = response.Header("x-amz-server-side-encryption").value_or("AES256") != "AES256";
  std::optional<std::string> md5 = is_opaque ? std::nullopt : Md5OfEtag(etag);
  return md5 ? WholeChecksum{kMd5, std::move(*md5)} : WholeChecksum{};
}

}  // namespace

Object DescribeObject(const HttpResponse& response) {
  Object object;
  object.status.size = std::strtoull(response.Header("Content-Length").value_or("").c_str(), nullptr, 10);
  object.status.version = response.Header("ETag").value_or("");
  object.status.attributes.modified_ns = ModifiedNs(response);
  object.checksum = ChecksumOf(response, object.status.version);
  if (object.checksum.kind == WholeChecksum::Kind::kCrc32c) object.status.crc32c = DecodeCrc32(object.checksum.text);
  return object;
}

std::optional<Object> HeadObject(Bucket& bucket, const std::string& key) {
  Call call("HEAD", key);
  call.headers = {kAskForChecksum};
  try {
    return bucket.Retries().Run([&] { return DescribeObject(*bucket.Send(call)); });
  } catch (const Error& error) {
    if (error.State() != sqlstate::kUndefinedFile) throw;
    return std::nullopt;
  }
}

std::optional<std::string> Md5OfEtag(std::string_view etag) {
  if (etag.size() == 34) etag = etag.substr(1, 32);
  if (etag.size() != 32 || etag.find_first_not_of("0123456789abcdef") != std::string_view::npos) return std::nullopt;
  return std::string(etag);
}

std::string TimeHeader(int64_t modified_ns) {
  return fmt::format("{}: {}{}.{:09}", kTimeHeader, modified_ns < 0 ? "-" : "", std::abs(modified_ns / kSecondNs),
                     std::abs(modified_ns % kSecondNs));
}

}  // namespace fulmar::store::s3
