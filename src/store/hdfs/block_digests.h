#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "store/file_system.h"
#include "store/hdfs/hadoop_configuration.h"
#include "store/http/digests.h"

// HDFS's checksum of a file has three levels:
//   a chunk  its CRC32C, as four bytes with the highest first
//   a block  the MD5 of the CRCs of its chunks
//   a file   the MD5 of the digests of its blocks, after zeros bring them to a power of two, and at least 32 bytes
// So it depends on where blocks end, and each block can be digested by itself.
namespace fulmar::store {

struct BlockLayout {
  uint64_t block_bytes = 0;
  uint64_t chunk_bytes = 0;
};

// dfs.bytes-per-checksum.
uint64_t ChunkBytes(const HadoopConfiguration& configuration);

// Digests a stream of bytes that starts a block.
class BlockDigester {
 public:
  explicit BlockDigester(BlockLayout layout) : layout_(layout) {}

  void Add(std::string_view bytes);
  // Ends the last block, and returns the digest of each, in hexadecimal.
  std::string Finish();

 private:
  void EndChunk();
  void EndBlock();

  BlockLayout layout_;
  Md5 block_;
  std::string crcs_;  // Those that are yet to be added to it, which costs less for many at once.
  uint64_t block_filled_ = 0;
  uint64_t chunks_end_ = 0;  // How much of the block is in chunks that have ended.
  uint32_t chunk_crc_ = 0;
  std::string digests_;
};

// Starts the receipt of a part whose DataNodes have checked each chunk as it came, and have said so.
inline constexpr char kAcknowledgedMark = '+';

// The digest, in hexadecimal, of the file that is made of parts whose receipts are such digests.
std::string FileDigest(std::span<const Part> parts);

}  // namespace fulmar::store
