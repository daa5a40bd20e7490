#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "store/hdfs/block_digests.h"
#include "store/hdfs/hdfs_cluster.h"

namespace fulmar::store {

// Reads files, and checks that what was read or written is what the cluster holds. Thread-safe.
class HdfsReads {
 public:
  // The cluster outlives this, and this its readers.
  HdfsReads(HdfsCluster& cluster, const HadoopConfiguration& configuration);

  // As in FileSystem.
  std::unique_ptr<FileReader> Open(const std::string& path, const FileStatus& status, uint64_t offset, uint64_t size);
  void CheckRead(const std::string& path, const FileStatus& status, std::span<const Part> parts);
  std::optional<std::string> Fingerprint(const std::string& path);

  // A reader that checks nothing.
  std::unique_ptr<FileReader> OpenUnchecked(const std::string& path, uint64_t offset, uint64_t size);
  // Throws kChecksumMismatch unless the file is just `parts`, whose receipts are the digests of blocks of that size.
  void CheckBytes(const std::string& path, uint64_t block_bytes, std::span<const Part> parts);
  // Throws kChecksumMismatch unless the file ends with the range that `tail` describes. Reads that range.
  void CheckTail(const std::string& path, const Part& tail);
  // Throws kChecksumMismatch unless the file has that size.
  void CheckSize(const std::string& path, uint64_t size);
  // Throws kFileChanged unless `status` still describes the file.
  void CheckVersion(const std::string& path, const FileStatus& status);

  BlockLayout LayoutFor(uint64_t block_bytes) const { return {block_bytes, chunk_bytes_}; }

 private:
  class Download;
  enum class Agreement : uint8_t { kSame, kOther, kNoAnswer };

  Agreement CompareById(const FileStatus& status, std::span<const Part> parts);
  // Empty if HDFS has none to give.
  HdfsChecksum Checksum(const std::string& path);
  bool HasLayout(const std::string& path, uint64_t block_bytes, std::span<const Part> parts);
  Error Mismatch(const std::string& path) const;

  HdfsCluster& cluster_;
  uint64_t chunk_bytes_;
  std::atomic<bool> has_paths_by_id_ = true;  // A router or a gateway may have none.
};

}  // namespace fulmar::store
