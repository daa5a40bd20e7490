#pragma once

#include "store/hdfs/hdfs_calls.h"
#include "store/hdfs/webhdfs_client.h"

namespace fulmar::store {

class WebHdfsCalls final : public HdfsCalls {
 public:
  // The client outlives this.
  explicit WebHdfsCalls(WebHdfsClient& client) : client_(client) {}

  ListingPage List(const std::string& folder, const std::string& after) override;
  bool MakeFolder(const std::string& path, const NewPermissions& permissions) override;
  bool Remove(const std::string& path, Removal removal) override;
  void Rename(const std::string& from, const std::string& to, bool may_replace) override;
  void Concatenate(const std::string& target, std::span<const std::string> sources) override;
  void SetTimes(const std::string& path, int64_t modified_ms, int64_t accessed_ms) override;
  void SetOwner(const std::string& path, const std::string& owner, const std::string& group) override;
  void SetPermissions(const std::string& path, uint32_t permissions) override;
  HdfsChecksum Checksum(const std::string& path) override;
  std::vector<uint64_t> BlockSizes(const std::string& path) override;

  // Tries once. WebHDFS can't ask for a version, and checks no bytes on their way here.
  std::unique_ptr<ByteStream> Read(const std::string& path, uint64_t offset, uint64_t size);
  // Replaces any file of that name. Only a small one is retried.
  void Write(const NewFile& file, Reader& bytes, uint64_t size);

 private:
  HdfsStatus AskStatus(const std::string& path) override;

  WebHdfsClient& client_;
};

}  // namespace fulmar::store
