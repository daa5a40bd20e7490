#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "store/hdfs/hdfs_cluster.h"
#include "store/hdfs/hdfs_reads.h"

namespace fulmar::store {

// Writes files. Each part is a temporary file beside its target. A commit joins them, checks the whole, gives it its
// attributes and renames it. The methods are those of FileSystem. Thread-safe.
class HdfsUploads {
 public:
  // The first two outlive this.
  HdfsUploads(HdfsCluster& cluster, HdfsReads& reads, const HadoopConfiguration& configuration);

  void Begin(Upload& upload) const;
  Part WritePart(const Upload& upload, uint64_t index, Reader& bytes);
  void Commit(const Upload& upload, std::span<const Part> parts);
  void Abort(const Upload& upload);
  void Append(const std::string& path, const FileStatus& status, Reader& bytes, uint64_t size);

  uint64_t UsualBlockBytes() const { return block_bytes_; }

 private:
  uint64_t BlockBytes(const Upload& upload) const { return upload.attributes.block_bytes.value_or(block_bytes_); }
  NewFile PartFile(const Upload& upload, uint64_t index) const;
  void Join(const Upload& upload, std::span<const Part> parts);
  bool Concatenate(const std::string& target, std::span<const std::string> sources);
  void Publish(const Upload& upload, std::span<const Part> parts);
  void Discard(const std::string& path);
  bool HasAccessList(const std::string& folder);

  HdfsCluster& cluster_;
  HdfsReads& reads_;
  uint64_t block_bytes_;
  std::optional<uint64_t> replication_;
  NewPermissions usual_permissions_;
  std::mutex folders_mutex_;
  std::map<std::string, bool> folder_has_access_list_;
};

}  // namespace fulmar::store
