#include "store/hdfs/block_digests.h"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "store/checksum.h"

namespace fulmar::store {

uint64_t ChunkBytes(const HadoopConfiguration& configuration) {
  return std::max<uint64_t>(configuration.GetNumber("dfs.bytes-per-checksum").value_or(512), 1);
}

void BlockDigester::Add(std::string_view bytes) {
  while (!bytes.empty()) {
    const uint64_t room =
        std::min(layout_.chunk_bytes - (block_filled_ % layout_.chunk_bytes), layout_.block_bytes - block_filled_);
    const std::string_view piece = bytes.substr(0, room);
    bytes.remove_prefix(piece.size());
    chunk_crc_ = ExtendCrc32c(chunk_crc_, piece);
    block_filled_ += piece.size();
    if (block_filled_ == layout_.block_bytes) {
      EndBlock();
    } else if (piece.size() == room) {
      EndChunk();
    }
  }
  block_.Add(crcs_);
  crcs_.clear();
}

std::string BlockDigester::Finish() {
  if (block_filled_ > 0) EndBlock();
  return digests_;
}

void BlockDigester::EndChunk() {
  const uint32_t crc = htonl(std::exchange(chunk_crc_, 0));
  crcs_.append(reinterpret_cast<const char*>(&crc), sizeof crc);
  chunks_end_ = block_filled_;
}

void BlockDigester::EndBlock() {
  if (chunks_end_ < block_filled_) EndChunk();
  digests_ += Hex(block_.Add(crcs_).Finish());
  crcs_.clear();
  block_filled_ = chunks_end_ = 0;
}

std::string FileDigest(std::span<const Part> parts) {
  std::string digests;
  for (const Part& part : parts) {
    digests += FromHex(std::string_view(part.receipt).substr(part.receipt.starts_with(kAcknowledgedMark) ? 1 : 0));
  }
  digests.resize(std::bit_ceil(std::max<size_t>(digests.size(), 32)), '\0');
  return Hex(Md5().Add(digests).Finish());
}

}  // namespace fulmar::store
