#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "store/file_system.h"
#include "store/http/byte_stream.h"

namespace fulmar::store {

// Reads a range of a remote file, and asks for the rest again when a connection breaks. The first Read sends the
// first request. It must not outlive its store.
class RangeReader : public FileReader {
 public:
  // `url` is for messages.
  RangeReader(Retrier& retrier, std::string url, uint64_t file_size, uint64_t offset, uint64_t size);

  size_t Read(std::span<char> buffer) final;
  uint32_t Crc32c() const final { return read_.crc32c; }
  Part Finished() const final;

 protected:
  // Sends the first request ahead of the first Read.
  void Begin();
  // Asks for `size` bytes, never none, of the version that was opened, and throws unless the body is to be just those.
  // It is called again after kUnavailable.
  virtual std::unique_ptr<ByteStream> Request(uint64_t offset, uint64_t size) = 0;
  // Sees each byte once, in order, for a store that has digests of its own.
  virtual void Digest(std::string_view /*bytes*/) {}
  virtual std::string Receipt() const { return {}; }
  // If the range is the whole file, even an empty one, this is called before the last bytes are given.
  virtual void CheckWhole(const Part& whole) = 0;

 private:
  size_t Receive(std::span<char> buffer);

  Retrier& retrier_;
  std::string url_;
  uint64_t size_;
  bool needs_check_;
  Part read_;
  std::unique_ptr<ByteStream> response_;
};

// The header that asks for `size` bytes, which is not zero.
std::string RangeHeader(uint64_t offset, uint64_t size);

}  // namespace fulmar::store
