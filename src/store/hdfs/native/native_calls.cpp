#include "store/hdfs/native/native_calls.h"

#include <algorithm>
#include <array>

#include "store/hdfs/block_digests.h"
#include "store/hdfs/native/block_reads.h"

namespace fulmar::store {
namespace {

constexpr uint64_t kCreateOrOverwrite = 3;
constexpr uint64_t kHasAccessListFlag = 1;
// Before Hadoop 3, a status has no flags.
constexpr uint64_t kHasAccessListBit = 1 << 12;
constexpr uint64_t kUsualTimeoutMs = 60'000;

enum StatusField : uint8_t { kFileIdField = 13, kEncryptionField = 15, kErasurePolicyField = 17 };

struct LocatedFile {
  std::vector<Block> blocks;
  uint64_t size = 0;
  bool is_open = false;
  bool is_encrypted = false;
  bool has_erasure_code = false;
};

Chunking ChunkingOfNewFiles(const HadoopConfiguration& configuration) {
  const bool is_crc32 = configuration.Get("dfs.checksum.type") == "CRC32";
  return {is_crc32 ? CrcKind::kCrc32 : CrcKind::kCrc32c, ChunkBytes(configuration)};
}

// A DataNode waits as long as this setting says, and a lease is safe for a minute.
std::chrono::milliseconds HeartbeatInterval(const HadoopConfiguration& configuration) {
  const uint64_t timeout_ms = configuration.GetNumber("dfs.client.socket-timeout").value_or(0);
  return std::chrono::milliseconds((timeout_ms < 3 ? kUsualTimeoutMs : std::min(timeout_ms, kUsualTimeoutMs)) / 3);
}

ProtoWriter About(const std::string& path) { return ProtoWriter().Bytes(1, path); }

ProtoWriter EncodePermissions(uint32_t permissions) {
  return ProtoWriter().Number(1, permissions & kHdfsPermissionBits);
}

// One of Hadoop's own policies comes with only its id.
std::string PolicyName(const ProtoReader& policy) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"replication", "RS-6-3-1024k", "RS-3-2-1024k", "RS-LEGACY-6-3-1024k", "XOR-2-1-1024k", "RS-10-4-1024k"});
  const uint64_t id = policy.Number(4);
  return policy.Has(1) || id >= kNames.size() ? policy.Bytes(1) : std::string(kNames[id]);
}

// From an HdfsFileStatusProto.
FileStatus ReadStatus(const ProtoReader& entry) {
  constexpr std::array kKinds{FileKind::kSpecial, FileKind::kFolder, FileKind::kFile, FileKind::kLink};
  const uint64_t kind = entry.Number(1);
  FileStatus status{.name = entry.Bytes(2),
                    .kind = kKinds[kind < kKinds.size() ? kind : 0],
                    .size = entry.Number(3),
                    .link_target = entry.BytesOrEmpty(9),
                    .attributes = {.modified_ns = NanosecondsOf(static_cast<int64_t>(entry.Number(7))),
                                   .accessed_ns = NanosecondsOf(static_cast<int64_t>(entry.Number(8))),
                                   .permissions = entry.Message(4).Number(1) & kHdfsPermissionBits,
                                   .owner = entry.Bytes(5),
                                   .group = entry.Bytes(6),
                                   .replication = entry.NumberOr(10, 0),
                                   .block_bytes = entry.NumberOr(11, 0)}};
  if (entry.Has(kErasurePolicyField)) status.attributes.erasure_policy = PolicyName(entry.Message(kErasurePolicyField));
  SettleStatus(status, entry.NumberOr(kFileIdField, 0));
  return status;
}

RpcCall Locating(const std::string& path, uint64_t offset = 0, uint64_t size = INT64_MAX) {
  return {"getBlockLocations", path, About(path).Number(2, offset).Number(3, size)};
}

LocatedFile ReadLocations(const ProtoReader& answer) {
  const ProtoReader locations = answer.Message(1);
  LocatedFile file{.size = locations.Number(1),
                   .is_open = locations.Number(3) != 0,
                   .is_encrypted = locations.Has(6),
                   .has_erasure_code = locations.Has(7)};
  for (const std::string& located : locations.AllBytes(2)) {
    Block block = ReadBlock(ProtoReader(located));
    if (block.offset >= file.size) break;
    // The last block of a file in a snapshot may since have grown.
    block.size = std::min(block.size, file.size - block.offset);
    file.blocks.push_back(std::move(block));
  }
  return file;
}

}  // namespace

NativeCalls::NativeCalls(const Url& url, std::vector<std::string> addresses, const HadoopConfiguration& configuration,
                         Retrier& retrier)
    : chunking_(ChunkingOfNewFiles(configuration)),
      heartbeat_interval_(HeartbeatInterval(configuration)),
      rpc_(url, std::move(addresses), retrier),
      transfer_(configuration, retrier),
      lease_(rpc_, transfer_.ClientName(), heartbeat_interval_) {}

bool NativeCalls::Greet() {
  const auto answer = rpc_.CallUnless({"getServerDefaults", "/"}, "SIMPLE authentication is not enabled");
  if (!answer) return false;
  const ProtoReader defaults = answer->Message(1);
  usual_replication_ = defaults.Number(4);
  const bool encrypts_transfers = defaults.NumberOr(6, 0) != 0;
  return !encrypts_transfers;
}

HdfsStatus NativeCalls::AskStatus(const std::string& path) {
  const ProtoReader answer = rpc_.Call({"getFileInfo", path, About(path)});
  if (!answer.Has(1)) throw Error(sqlstate::kUndefinedFile, "{} does not exist", UrlOf(path));
  const ProtoReader entry = answer.Message(1);
  return {.status = ReadStatus(entry),
          .has_access_list = (entry.NumberOr(18, 0) & kHasAccessListFlag) != 0 ||
                             (entry.Message(4).Number(1) & kHasAccessListBit) != 0,
          .is_encrypted = entry.Has(kEncryptionField)};
}

ListingPage NativeCalls::List(const std::string& folder, const std::string& after) {
  const ProtoReader answer = rpc_.Call({"getListing", folder, About(folder).Bytes(2, after).Number(3, 0)});
  if (!answer.Has(1)) throw Error(sqlstate::kUndefinedFile, "{} does not exist", UrlOf(folder));
  const ProtoReader listing = answer.Message(1);
  ListingPage page{.is_last = listing.Number(2) == 0};
  for (const std::string& entry : listing.AllBytes(1)) page.entries.push_back(ReadStatus(ProtoReader(entry)));
  return page;
}

bool NativeCalls::MakeFolder(const std::string& path, const NewPermissions& permissions) {
  ProtoWriter arguments = About(path).Message(2, EncodePermissions(permissions.masked)).Number(3, 1);
  if (permissions.unmasked) arguments.Message(4, EncodePermissions(*permissions.unmasked));
  return rpc_.Call({"mkdirs", path, arguments}).Number(1) != 0;
}

bool NativeCalls::Remove(const std::string& path, Removal removal) {
  const ProtoWriter arguments = About(path).Number(2, removal == Removal::kFile ? 0 : 1);
  return rpc_.Call({"delete", path, arguments, removal == Removal::kCleanup}).Number(1) != 0;
}

void NativeCalls::Rename(const std::string& from, const std::string& to, bool may_replace) {
  rpc_.Call({"rename2", from, About(from).Bytes(2, to).Number(3, may_replace ? 1 : 0)});
}

void NativeCalls::Concatenate(const std::string& target, std::span<const std::string> sources) {
  ProtoWriter arguments = About(target);
  for (const std::string& source : sources) arguments.Bytes(2, source);
  rpc_.Call({"concat", target, arguments});
}

void NativeCalls::SetTimes(const std::string& path, int64_t modified_ms, int64_t accessed_ms) {
  rpc_.Call({"setTimes", path, About(path).Number(2, modified_ms).Number(3, accessed_ms)});
}

void NativeCalls::SetOwner(const std::string& path, const std::string& owner, const std::string& group) {
  ProtoWriter arguments = About(path);
  if (!owner.empty()) arguments.Bytes(2, owner);
  if (!group.empty()) arguments.Bytes(3, group);
  rpc_.Call({"setOwner", path, arguments});
}

void NativeCalls::SetPermissions(const std::string& path, uint32_t permissions) {
  rpc_.Call({"setPermission", path, About(path).Message(2, EncodePermissions(permissions))});
}

HdfsChecksum NativeCalls::Checksum(const std::string& path) {
  return rpc_.Retries().Run([&] {
    const LocatedFile file = ReadLocations(rpc_.CallOnce(Locating(path)));
    if (file.is_open) throw Error(sqlstate::kInUse, "{} is open for writing", UrlOf(path));
    if (file.has_erasure_code) throw Error(sqlstate::kUnsupported, "{} has an erasure code", UrlOf(path));
    return ChecksumOfBlocks(transfer_, UrlOf(path), file.blocks);
  });
}

std::vector<uint64_t> NativeCalls::BlockSizes(const std::string& path) {
  std::vector<uint64_t> sizes;
  for (const Block& block : ReadLocations(rpc_.Call(Locating(path))).blocks) sizes.push_back(block.size);
  return sizes;
}

std::unique_ptr<ByteStream> NativeCalls::Read(const std::string& path, uint64_t offset, uint64_t size, bool& has_crcs) {
  LocatedFile file = ReadLocations(rpc_.CallOnce(Locating(path, offset, size)));
  if (file.is_encrypted || file.has_erasure_code) return nullptr;
  // The NameNode does not know how long such a file is.
  if (file.is_open) throw Error(kFileChanged, "{} is open for writing", UrlOf(path));
  if (file.size < offset + size) throw Error(kUnavailable, "{} has only {} bytes", UrlOf(path), file.size);
  return ReadBlocks(transfer_, UrlOf(path), std::move(file.blocks), offset, size, has_crcs);
}

std::optional<std::string> NativeCalls::Write(const NewFile& file, Reader& bytes, uint64_t size) {
  if (file.block_bytes % chunking_.chunk_bytes != 0) {
    throw Error(sqlstate::kBadParameter, "blocks of {} bytes are no multiple of dfs.bytes-per-checksum, which is {}",
                file.block_bytes, chunking_.chunk_bytes);
  }
  const uint64_t replication = file.replication.value_or(usual_replication_);
  ProtoWriter arguments = About(file.path).Message(2, EncodePermissions(file.permissions.masked));
  arguments.Bytes(3, transfer_.ClientName()).Number(4, kCreateOrOverwrite).Number(5, 0);
  arguments.Number(6, replication).Number(7, file.block_bytes);
  if (file.permissions.unmasked) arguments.Message(9, EncodePermissions(*file.permissions.unmasked));

  const Lease::Hold hold(lease_);
  // An encryption zone refuses a client that offers no cipher.
  const auto answer = rpc_.CallUnless({"create", file.path, arguments}, "(UnknownCryptoProtocolVersionException)");
  if (!answer) return std::nullopt;
  const ProtoReader created = answer->Message(1);
  if (created.Has(kEncryptionField) || created.Has(kErasurePolicyField)) return std::nullopt;
  const OpenFile open{file.path, created.Number(kFileIdField), file.block_bytes, replication,
                      chunking_, heartbeat_interval_,          closing_delay_};
  return WriteAndClose(rpc_, transfer_, open, bytes, size);
}

}  // namespace fulmar::store
