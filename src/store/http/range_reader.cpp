#include "store/http/range_reader.h"

#include <algorithm>

#include "store/checksum.h"
#include "store/retrier.h"

namespace fulmar::store {

RangeReader::RangeReader(Retrier& retrier, std::string url, uint64_t file_size, uint64_t offset, uint64_t size)
    : retrier_(retrier), url_(std::move(url)), size_(size), needs_check_(offset == 0 && size == file_size) {
  read_.offset = offset;
}

void RangeReader::Begin() {
  response_ = retrier_.Run([&] { return Request(read_.offset, size_); });
}

size_t RangeReader::Read(std::span<char> buffer) {
  buffer = buffer.first(std::min<uint64_t>(buffer.size(), size_ - read_.size));
  // Each read has its own attempts, so a long download survives any number of breaks while it makes progress.
  const size_t count = buffer.empty() ? 0 : retrier_.Run([&] { return Receive(buffer); });
  const std::string_view bytes(buffer.data(), count);
  read_.size += count;
  read_.crc32c = ExtendCrc32c(read_.crc32c, bytes);
  Digest(bytes);
  if (read_.size == size_) {
    response_.reset();
    if (needs_check_) CheckWhole(Finished());
    needs_check_ = false;
  }
  return count;
}

size_t RangeReader::Receive(std::span<char> buffer) {
  // A response that throws is dropped.
  std::unique_ptr<ByteStream> response = std::move(response_);
  if (!response) response = Request(read_.offset + read_.size, size_ - read_.size);
  const size_t count = response->Read(buffer);
  if (count == 0) throw Error(kUnavailable, "the download of {} ended {} bytes early", url_, size_ - read_.size);
  response_ = std::move(response);
  return count;
}

Part RangeReader::Finished() const {
  Part part = read_;
  part.receipt = Receipt();
  return part;
}

std::string RangeHeader(uint64_t offset, uint64_t size) {
  return fmt::format("Range: bytes={}-{}", offset, offset + size - 1);
}

}  // namespace fulmar::store
