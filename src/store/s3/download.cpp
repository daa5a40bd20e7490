#include "store/s3/download.h"

#include <aws/checksums/crc.h>

#include <cstdlib>

#include "store/checksum.h"
#include "store/http/digests.h"
#include "store/http/range_reader.h"
#include "store/s3/object.h"

namespace fulmar::store::s3 {
namespace {

using Kind = WholeChecksum::Kind;

// Starts a receipt that holds a part's own checksum, in hexadecimal. A part that the store copied has none.
constexpr std::string_view kReceiptTag = "read:";

Error Changed(const Bucket& bucket, const std::string& key) {
  return Error(kFileChanged, "{} changed while it was being read", bucket.UrlOf(key));
}

Object HeadVersion(Bucket& bucket, const std::string& key, const FileStatus& status) {
  std::optional<Object> object = HeadObject(bucket, key);
  if (!object || object->status.version != status.version || object->status.size != status.size) {
    throw Changed(bucket, key);
  }
  return std::move(*object);
}

// What the parts give for a checksum of that kind, if they tell it.
std::optional<std::string> Combine(Kind kind, std::span<const Part> parts) {
  if (kind == Kind::kCrc32c) return EncodeCrc(CombineCrc32c(parts));
  if (kind == Kind::kNone || (kind == Kind::kMd5 && parts.size() != 1)) return std::nullopt;
  uint64_t crc = 0;
  for (const Part& part : parts) {
    if (!part.receipt.starts_with(kReceiptTag)) return std::nullopt;
    std::string digits = part.receipt.substr(kReceiptTag.size());
    if (kind == Kind::kMd5) return digits;
    const uint64_t own = std::strtoull(digits.c_str(), nullptr, 16);
    crc = kind == Kind::kCrc32 ? aws_checksums_crc32_combine(crc, own, part.size)
                               : aws_checksums_crc64nvme_combine(crc, own, part.size);
  }
  return kind == Kind::kCrc32 ? EncodeCrc(static_cast<uint32_t>(crc)) : EncodeCrc(crc);
}

void Compare(const Bucket& bucket, const std::string& key, const WholeChecksum& stored, std::span<const Part> parts) {
  const std::optional<std::string> read = Combine(stored.kind, parts);
  if (read && *read != stored.text) {
    throw Error(kChecksumMismatch, "the bytes read from {} have the checksum {}, but the store says {}",
                bucket.UrlOf(key), *read, stored.text);
  }
}

class ObjectReader final : public RangeReader {
 public:
  ObjectReader(Bucket& bucket, std::string key, const FileStatus& status, uint64_t offset, uint64_t size)
      : RangeReader(bucket.Retries(), bucket.UrlOf(key), status.size, offset, size),
        bucket_(bucket),
        key_(std::move(key)),
        status_(status),
        is_whole_(size == status.size) {
    // The answer for a range does not say which checksum to compute.
    if (!is_whole_) Described();
  }

  std::optional<int64_t> StatedTime() override {
    if (is_whole_ && status_.size > 0 && !object_) Begin();
    return Described().status.attributes.modified_ns;
  }

 private:
  const Object& Described() {
    if (!object_) Learn(HeadVersion(bucket_, key_, status_));
    return *object_;
  }

  void Learn(Object object) {
    object_ = std::move(object);
    if (is_whole_ && object_->checksum.kind == Kind::kMd5) md5_.emplace();
  }

  std::unique_ptr<ByteStream> Request(uint64_t offset, uint64_t size) override {
    const bool is_range = size != status_.size;
    Call call("GET", key_);
    call.headers = {is_range ? RangeHeader(offset, size) : kAskForChecksum, "If-Match: " + status_.version};
    std::unique_ptr<HttpResponse> response = bucket_.Send(call);
    Object object = DescribeObject(*response);
    if (object.status.version != status_.version) throw Changed(bucket_, key_);
    const std::string range = fmt::format("bytes {}-{}/{}", offset, offset + size - 1, status_.size);
    if (is_range ? response->Header("Content-Range") != range
                 : response->Header("Content-Length") && object.status.size != size) {
      throw Error(kFileChanged, "the store did not give {} of {}", range, bucket_.UrlOf(key_));
    }
    if (!object_) Learn(std::move(object));
    return response;
  }

  void Digest(std::string_view bytes) override {
    if (bytes.empty()) return;
    const auto* const data = reinterpret_cast<const uint8_t*>(bytes.data());
    if (object_->checksum.kind == Kind::kCrc64Nvme) crc_ = aws_checksums_crc64nvme_ex(data, bytes.size(), crc_);
    if (object_->checksum.kind == Kind::kCrc32) crc_ = ExtendCrc32(crc_, bytes);
    if (!md5_) return;
    md5_->Add(bytes);
    digested_ += bytes.size();
    if (digested_ == status_.size) md5_text_ = Hex(md5_->Finish());
  }

  std::string Receipt() const override {
    return fmt::format("{}{}", kReceiptTag, md5_ ? md5_text_ : fmt::format("{:x}", crc_));
  }

  void CheckWhole(const Part& whole) override {
    const WholeChecksum& stored = Described().checksum;
    if (whole.size > 0) Compare(bucket_, key_, stored, {&whole, 1});
  }

  Bucket& bucket_;
  const std::string key_;
  const FileStatus status_;
  const bool is_whole_;
  std::optional<Object> object_;
  uint64_t crc_ = 0;
  std::optional<Md5> md5_;
  uint64_t digested_ = 0;
  std::string md5_text_;
};

}  // namespace

std::unique_ptr<FileReader> OpenObject(Bucket& bucket, std::string key, const FileStatus& status, uint64_t offset,
                                       uint64_t size) {
  return std::make_unique<ObjectReader>(bucket, std::move(key), status, offset, size);
}

void CheckRanges(Bucket& bucket, const std::string& key, const FileStatus& status, std::span<const Part> parts) {
  const Object object = HeadVersion(bucket, key, status);
  uint64_t end = 0;
  for (const Part& part : parts) end = part.offset == end ? end + part.size : UINT64_MAX;
  if (end != status.size) throw Error(kChecksumMismatch, "the parts read are not all of {}", bucket.UrlOf(key));
  if (status.size > 0) Compare(bucket, key, object.checksum, parts);
}

}  // namespace fulmar::store::s3
