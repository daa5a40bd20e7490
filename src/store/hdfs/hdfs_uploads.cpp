#include "store/hdfs/hdfs_uploads.h"

#include <algorithm>

#include "store/errors.h"
#include "store/hdfs/hdfs_attributes.h"

namespace fulmar::store {
namespace {

constexpr uint64_t kUsualBlockBytes = uint64_t{128} << 20;
// Checking and joining need these, whatever the file is to have in the end.
constexpr uint32_t kOwnerReadsAndWrites = 0600;
// WebHDFS puts the names in a URL, and a NameNode takes 64 KiB of headers.
constexpr size_t kLongestSourceListBytes = 8 << 10;
constexpr size_t kMostRememberedFolders = 4096;

class DigestingReader final : public Reader {
 public:
  DigestingReader(Reader& source, BlockLayout layout) : source_(source), digester_(layout) {}

  size_t Read(std::span<char> buffer) override {
    const size_t count = source_.Read(buffer);
    digester_.Add({buffer.data(), count});
    return count;
  }
  uint32_t Crc32c() const override { return source_.Crc32c(); }
  std::string Receipt() { return digester_.Finish(); }

 private:
  Reader& source_;
  BlockDigester digester_;
};

// WebHDFS can't give a file an erasure policy, but a file keeps that of the folder in which it was made.
bool HasOwnFolder(const Upload& upload) { return upload.attributes.erasure_policy.has_value(); }

std::string PartPath(const Upload& upload, uint64_t index) {
  return fmt::format("{}{}{}", upload.id, HasOwnFolder(upload) ? '/' : '.', index);
}

WebHdfsRequest Appending(const std::string& path, Reader& bytes, uint64_t size) {
  return {.method = "POST", .operation = "APPEND", .path = path, .stream = &bytes, .size = size};
}

}  // namespace

HdfsUploads::HdfsUploads(HdfsCluster& cluster, HdfsReads& reads, const HadoopConfiguration& configuration)
    : cluster_(cluster),
      reads_(reads),
      block_bytes_(configuration.GetNumber("dfs.blocksize").value_or(kUsualBlockBytes)),
      replication_(configuration.GetNumber("dfs.replication")),
      usual_permissions_(UsualPermissions(0666, configuration)) {}

void HdfsUploads::Begin(Upload& upload) const {
  cluster_.Client().CheckName(upload.path);
  if (BlockBytes(upload) == 0)
    throw Error(sqlstate::kBadParameter, "{} can't have empty blocks", cluster_.UrlOf(upload.path));
  upload.id = TemporaryPath(upload.path);
  // Another process, with another configuration, may write a part.
  upload.attributes.block_bytes = BlockBytes(upload);
}

NewFile HdfsUploads::PartFile(const Upload& upload, uint64_t index) const {
  const Attributes& attributes = upload.attributes;
  NewFile file{PartPath(upload, index), usual_permissions_, BlockBytes(upload), replication_};
  if (attributes.permissions) file.permissions = {*attributes.permissions | kOwnerReadsAndWrites};
  if (attributes.replication) file.replication = attributes.replication;
  return file;
}

Part HdfsUploads::WritePart(const Upload& upload, uint64_t index, Reader& bytes) {
  const Part range = upload.PartAt(index);
  const NewFile file = PartFile(upload, index);
  if (HasOwnFolder(upload)) {
    cluster_.Client().Call({"PUT", "MKDIRS", upload.id});
    SetHdfsAttributes(cluster_, upload.id, FileKind::kFolder, {.erasure_policy = upload.attributes.erasure_policy});
  } else if (NativeCalls* const native = cluster_.Native()) {
    if (const auto digests = native->Write(file, bytes, range.size)) {
      return {range.offset, range.size, bytes.Crc32c(), kAcknowledgedMark + *digests};
    }
  }
  DigestingReader digesting(bytes, reads_.LayoutFor(file.block_bytes));
  cluster_.Web().Write(file, digesting, range.size);
  return {range.offset, range.size, bytes.Crc32c(), digesting.Receipt()};
}

void HdfsUploads::Commit(const Upload& upload, std::span<const Part> parts) {
  const std::string whole = PartPath(upload, 0);
  Join(upload, parts);
  if (parts.size() == 1 && parts[0].receipt.starts_with(kAcknowledgedMark)) {
    // The DataNodes' checksum would be made of the CRCs that they were sent, and have already compared with the bytes.
    reads_.CheckSize(whole, upload.size);
  } else {
    reads_.CheckBytes(whole, BlockBytes(upload), parts);
  }

  Attributes missing = upload.attributes;
  missing.replication.reset();
  // The default entries of a folder narrow the permissions that a file is made with.
  if (missing.permissions && (*missing.permissions & kOwnerReadsAndWrites) == kOwnerReadsAndWrites &&
      !HasAccessList(std::string(ParentOf(upload.path)))) {
    missing.permissions.reset();
  }
  SetHdfsAttributes(cluster_, whole, FileKind::kFile, missing);
  Publish(upload, parts);
  if (HasOwnFolder(upload)) Discard(upload.id);
}

void HdfsUploads::Join(const Upload& upload, std::span<const Part> parts) {
  const std::string whole = PartPath(upload, 0);
  std::vector<std::string> sources;
  for (size_t index = 1; index < parts.size(); ++index) sources.push_back(PartPath(upload, index));
  const size_t batch = std::max<size_t>(kLongestSourceListBytes / whole.size(), 1);
  size_t joined = 0;
  while (joined < sources.size()) {
    const size_t count = std::min(batch, sources.size() - joined);
    if (!Concatenate(whole, std::span(sources).subspan(joined, count))) break;
    joined += count;
  }
  for (; joined < sources.size(); ++joined) {
    const uint64_t size = parts[joined + 1].size;
    cluster_.Client().CallDataNode(Appending(whole, *reads_.OpenUnchecked(sources[joined], 0, size), size));
    Discard(sources[joined]);
  }
}

// False where HDFS can't: in an encryption zone, under /.reserved/raw, or with a comma through WebHDFS.
bool HdfsUploads::Concatenate(const std::string& target, std::span<const std::string> sources) {
  try {
    cluster_.Calls().Concatenate(target, sources);
  } catch (const Error& error) {
    if (error.State() == sqlstate::kBadParameter || error.State() == sqlstate::kIoError) return false;
    // The sources are gone if an answer was lost. If they went another way, the check of the whole will tell.
    if (error.State() != sqlstate::kUndefinedFile) throw;
  }
  return true;
}

void HdfsUploads::Publish(const Upload& upload, std::span<const Part> parts) {
  try {
    cluster_.Calls().Rename(PartPath(upload, 0), upload.path, upload.may_replace);
  } catch (const Error& error) {
    if (error.State() != sqlstate::kUndefinedFile) throw;
    // Either an answer was lost, or someone removed the temporary file.
    reads_.CheckBytes(upload.path, BlockBytes(upload), parts);
  }
}

void HdfsUploads::Abort(const Upload& upload) {
  if (upload.id.empty()) return;
  if (HasOwnFolder(upload)) {
    Discard(upload.id);
    return;
  }
  for (uint64_t index = 0; index < upload.PartCount(); ++index) Discard(PartPath(upload, index));
}

void HdfsUploads::Discard(const std::string& path) { cluster_.Calls().Remove(path, Removal::kCleanup); }

void HdfsUploads::Append(const std::string& path, const FileStatus& status, Reader& bytes, uint64_t size) {
  reads_.CheckVersion(path, status);
  // This fails for a file that someone else is writing, whose bytes must not be cut off below.
  reads_.Fingerprint(path);
  try {
    cluster_.Client().CallDataNode(Appending(path, bytes, size));
    reads_.CheckTail(path, {status.size, size, bytes.Crc32c()});
  } catch (const Error& error) {
    if (error.State() == sqlstate::kPermissionDenied) throw;
    // A DataNode keeps what reached it. This is refused, and so retried, until it has closed the file.
    cluster_.Client().Call({.method = "POST",
                            .operation = "TRUNCATE",
                            .path = path,
                            .parameters = {{"newlength", std::to_string(status.size)}},
                            .is_cleanup = true});
    throw;
  }
}

bool HdfsUploads::HasAccessList(const std::string& folder) {
  {
    const std::scoped_lock lock(folders_mutex_);
    if (const auto known = folder_has_access_list_.find(folder); known != folder_has_access_list_.end()) {
      return known->second;
    }
  }
  const bool has_one = cluster_.Calls().Stat(folder).value_or(HdfsStatus{}).has_access_list;
  const std::scoped_lock lock(folders_mutex_);
  if (folder_has_access_list_.size() == kMostRememberedFolders) folder_has_access_list_.clear();
  return folder_has_access_list_[folder] = has_one;
}

}  // namespace fulmar::store
