#include "store/hdfs/native/blocks.h"

#include <arpa/inet.h>

#include <cstring>

#include "store/checksum.h"
#include "store/errors.h"

namespace fulmar::store {
namespace {

constexpr uint64_t kDiskStorage = 1;

}  // namespace

ProtoWriter Block::Encode() const {
  return ProtoWriter().Bytes(1, pool).Number(2, id).Number(3, generation).Number(4, size);
}

Block ReadBlock(const ProtoReader& located) {
  const ProtoReader identity = located.Message(1);
  Block block{.pool = identity.Bytes(1),
              .id = identity.Number(2),
              .generation = identity.Number(3),
              .offset = located.Number(2),
              .size = identity.NumberOr(4, 0),
              .token = located.Bytes(5)};
  std::vector<std::string> nodes = located.AllBytes(3);
  std::vector<uint64_t> storage_types = located.AllNumbers(7);
  std::vector<std::string> storage_ids = located.AllBytes(8);
  storage_types.resize(nodes.size(), kDiskStorage);
  storage_ids.resize(nodes.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    const ProtoReader node = ProtoReader(nodes[index]).Message(1);
    const auto address = [&](int field) { return fmt::format("{}:{}", node.Bytes(field), node.Number(4)); };
    block.replicas.push_back(
        {address(1), address(2), std::move(nodes[index]), storage_types[index], std::move(storage_ids[index])});
  }
  return block;
}

std::string Chunking::Crcs(std::string_view bytes) const {
  if (kind == CrcKind::kNone) return "";
  std::string crcs((bytes.size() + chunk_bytes - 1) / chunk_bytes * sizeof(uint32_t), '\0');
  for (size_t index = 0; index * chunk_bytes < bytes.size(); ++index) {
    const std::string_view chunk = bytes.substr(index * chunk_bytes, chunk_bytes);
    const uint32_t crc = htonl(kind == CrcKind::kCrc32c ? ExtendCrc32c(0, chunk) : ExtendCrc32(0, chunk));
    std::memcpy(&crcs[index * sizeof crc], &crc, sizeof crc);
  }
  return crcs;
}

Chunking ReadChunking(uint64_t kind, uint64_t chunk_bytes) {
  if (kind > static_cast<uint64_t>(CrcKind::kCrc32c) || chunk_bytes == 0 || chunk_bytes > INT32_MAX) {
    throw Error(kUnavailable, "a DataNode named checksums of the kind {} for each {} bytes", kind, chunk_bytes);
  }
  return {static_cast<CrcKind>(kind), chunk_bytes};
}

}  // namespace fulmar::store
