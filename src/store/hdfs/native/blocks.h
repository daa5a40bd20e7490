#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "store/hdfs/native/protobuf.h"

namespace fulmar::store {

// Where a block is, or is to go.
struct Replica {
  std::string address;       // The DataNode's port for data, after its IP address.
  std::string host_address;  // The same after its host name.
  std::string node;          // Its DatanodeInfoProto, to be passed on.
  uint64_t storage_type = 0;
  std::string storage_id;
};

struct Block {
  std::string pool;
  uint64_t id = 0;
  uint64_t generation = 0;
  uint64_t offset = 0;  // In its file.
  uint64_t size = 0;
  std::vector<Replica> replicas;  // The nearest first.
  std::string token;              // A secret TokenProto, with which DataNodes let the bearer at the block.

  // As an ExtendedBlockProto.
  ProtoWriter Encode() const;
};

// From a LocatedBlockProto.
Block ReadBlock(const ProtoReader& located);

// The values are those of ChecksumTypeProto.
enum class CrcKind : uint8_t { kNone = 0, kCrc32 = 1, kCrc32c = 2 };

// A block is stored and sent with a CRC for each chunk.
struct Chunking {
  CrcKind kind = CrcKind::kCrc32c;
  uint64_t chunk_bytes = 0;

  bool operator==(const Chunking&) const = default;
  // Those of `bytes`, which start a chunk: four bytes each, the highest first.
  std::string Crcs(std::string_view bytes) const;
};

// Throws kUnavailable for values that HDFS does not have.
Chunking ReadChunking(uint64_t kind, uint64_t chunk_bytes);

}  // namespace fulmar::store
