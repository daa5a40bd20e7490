#include "store/s3/checked_body.h"

#include <algorithm>

#include "store/http/digests.h"

namespace fulmar::store::s3 {
namespace {

// A body up to this size is read first, so that its checksum can go in a header.
constexpr uint64_t kChunkBytes = 256 << 10;
constexpr const char* kCrcHeader = "x-amz-checksum-crc32c";

size_t ReadSome(Reader& bytes, std::span<char> buffer, const std::string& url) {
  const size_t count = bytes.Read(buffer);
  if (count == 0 && !buffer.empty()) throw Error(kFileChanged, "the source of {} ended early", url);
  return count;
}

// The "aws-chunked" encoding, which lets a checksum follow the bytes:
//   40000 CRLF (256 KiB) CRLF ... 1f CRLF (31 bytes) CRLF 0 CRLF x-amz-checksum-crc32c:yZRlqg== LF CRLF CRLF
// Amazon allows the LF after the checksum, and some releases of MinIO need it.
class ChunkedBody final : public Reader {
 public:
  ChunkedBody(Reader& bytes, uint64_t size, std::string url) : bytes_(bytes), url_(std::move(url)), left_(size) {
    StartChunk();
  }

  static uint64_t EncodedSize(uint64_t size) {
    const auto framed = [](uint64_t chunk) { return chunk == 0 ? 0 : Head(chunk).size() + chunk + 2; };
    return size / kChunkBytes * framed(kChunkBytes) + framed(size % kChunkBytes) + Head(0).size() + Trailer(0).size();
  }

  size_t Read(std::span<char> buffer) override {
    size_t count = TakeFraming(buffer);
    if (count == buffer.size() || left_ == 0) return count;
    const size_t read = ReadSome(bytes_, buffer.subspan(count, std::min(buffer.size() - count, left_in_chunk_)), url_);
    count += read;
    left_ -= read;
    left_in_chunk_ -= read;
    if (left_in_chunk_ == 0) {
      framing_ = "\r\n";
      StartChunk();
    }
    return count + TakeFraming(buffer.subspan(count));
  }

  uint32_t Crc32c() const override { return bytes_.Crc32c(); }

 private:
  static std::string Head(uint64_t size) { return fmt::format("{:x}\r\n", size); }
  static std::string Trailer(uint32_t crc32c) { return fmt::format("{}:{}\n\r\n\r\n", kCrcHeader, EncodeCrc(crc32c)); }

  void StartChunk() {
    left_in_chunk_ = std::min(left_, kChunkBytes);
    framing_ += Head(left_in_chunk_);
    if (left_ == 0) framing_ += Trailer(bytes_.Crc32c());
  }

  size_t TakeFraming(std::span<char> buffer) {
    const size_t count = framing_.copy(buffer.data(), buffer.size());
    framing_.erase(0, count);
    return count;
  }

  Reader& bytes_;
  std::string url_;
  uint64_t left_;
  size_t left_in_chunk_ = 0;
  std::string framing_;
};

std::unique_ptr<HttpResponse> PutStreamed(Bucket& bucket, Call& call, Reader& bytes, uint64_t size) {
  ChunkedBody body(bytes, size, bucket.UrlOf(call.key));
  call.payload = "STREAMING-UNSIGNED-PAYLOAD-TRAILER";
  call.headers.insert(call.headers.end(),
                      {"Content-Encoding: aws-chunked", fmt::format("x-amz-trailer: {}", kCrcHeader),
                       fmt::format("x-amz-decoded-content-length: {}", size)});
  call.stream = &body;
  call.stream_size = ChunkedBody::EncodedSize(size);
  return bucket.Send(call);
}

std::unique_ptr<HttpResponse> PutBuffered(Bucket& bucket, Call& call, Reader& bytes, uint64_t size) {
  const std::string url = bucket.UrlOf(call.key);
  const auto buffer = std::make_unique_for_overwrite<char[]>(size + 1);
  for (size_t filled = 0; filled < size;) filled += ReadSome(bytes, {buffer.get() + filled, size - filled}, url);
  if (bytes.Read({buffer.get() + size, 1}) != 0) throw Error(kFileChanged, "the source of {} has grown", url);
  call.body = {buffer.get(), size};
  call.headers.push_back(bucket.Setup().sends_crc32c ? fmt::format("{}: {}", kCrcHeader, EncodeCrc(bytes.Crc32c()))
                                                     : "Content-MD5: " + Base64(Md5().Add(call.body).Finish()));
  return bucket.Send(call);
}

}  // namespace

Part PutChecked(Bucket& bucket, Call call, Reader& bytes, uint64_t size) {
  const bool by_crc32c = bucket.Setup().sends_crc32c;
  const std::unique_ptr<HttpResponse> response =
      by_crc32c && size > kChunkBytes ? PutStreamed(bucket, call, bytes, size) : PutBuffered(bucket, call, bytes, size);
  // An answer that is no confirmation may be an error inside a 200.
  if (!response->Header("ETag")) bucket.Parse(call, *response, "confirmation");
  Part part{.size = size, .crc32c = bytes.Crc32c(), .receipt = *response->Header("ETag")};
  const std::optional<std::string> confirmed = response->Header(kCrcHeader);
  if (!by_crc32c || confirmed == EncodeCrc(part.crc32c)) return part;

  // The next run would take an unchecked object for a good one.
  if (call.query.empty()) bucket.Retries().Run([&] { bucket.Send(Call("DELETE", call.key)); });
  if (confirmed) throw Error(kChecksumMismatch, "the store has other bytes for {}", bucket.UrlOf(call.key));
  throw Error(sqlstate::kUnsupported,
              "the store did not confirm the CRC32C of {}; set AWS_REQUEST_CHECKSUM_CALCULATION=when_required to have "
              "it check an MD5 instead",
              bucket.UrlOf(call.key));
}

}  // namespace fulmar::store::s3
