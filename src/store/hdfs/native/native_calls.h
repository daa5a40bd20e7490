#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/file_system.h"
#include "store/hdfs/hdfs_calls.h"
#include "store/hdfs/native/data_transfer.h"
#include "store/hdfs/native/file_writer.h"
#include "store/hdfs/native/lease.h"
#include "store/hdfs/native/rpc_client.h"
#include "store/http/byte_stream.h"

namespace fulmar::store {

// HDFS's own protocols: RPC to the NameNodes, and data transfer to the DataNodes. They are spoken without SASL, and
// not for the bytes of a file that is encrypted or has an erasure code.
class NativeCalls final : public HdfsCalls {
 public:
  // `addresses` are the RPC addresses of the NameNodes of `url`. The retrier outlives this. Sends no request.
  NativeCalls(const Url& url, std::vector<std::string> addresses, const HadoopConfiguration& configuration,
              Retrier& retrier);

  // Comes before all else. False if the cluster wants SASL.
  bool Greet();

  ListingPage List(const std::string& folder, const std::string& after) override;
  bool MakeFolder(const std::string& path, const NewPermissions& permissions) override;
  bool Remove(const std::string& path, Removal removal) override;
  void Rename(const std::string& from, const std::string& to, bool may_replace) override;
  void Concatenate(const std::string& target, std::span<const std::string> sources) override;
  void SetTimes(const std::string& path, int64_t modified_ms, int64_t accessed_ms) override;
  void SetOwner(const std::string& path, const std::string& owner, const std::string& group) override;
  void SetPermissions(const std::string& path, uint32_t permissions) override;
  // Throws sqlstate::kUnsupported for a file with an erasure code.
  HdfsChecksum Checksum(const std::string& path) override;
  std::vector<uint64_t> BlockSizes(const std::string& path) override;

  // Tries once. Null for a file that only WebHDFS can read. The stream must not outlive this. `has_crcs` is as in
  // ReadBlocks.
  std::unique_ptr<ByteStream> Read(const std::string& path, uint64_t offset, uint64_t size, bool& has_crcs);
  // Replaces any file of that name, and returns the digests of the blocks, all of which their DataNodes have checked
  // and acknowledged. Nothing, with no byte read, for a file that only WebHDFS can write.
  std::optional<std::string> Write(const NewFile& file, Reader& bytes, uint64_t size);

 private:
  HdfsStatus AskStatus(const std::string& path) override;
  std::string UrlOf(const std::string& path) const { return ToString(rpc_.UrlOf(path)); }

  const Chunking chunking_;
  const std::chrono::milliseconds heartbeat_interval_;
  std::atomic<uint64_t> usual_replication_ = 0;
  RpcClient rpc_;
  DataTransfer transfer_;
  ClosingDelay closing_delay_;
  Lease lease_;
};

}  // namespace fulmar::store
