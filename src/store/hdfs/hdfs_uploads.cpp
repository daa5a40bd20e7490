#include "store/hdfs/hdfs_uploads.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "store/errors.h"
#include "store/hdfs/hdfs_attributes.h"

namespace fulmar::store {
namespace {

constexpr uint64_t kUsualBlockBytes = uint64_t{128} << 20;
// Checking and joining need these, whatever the file is to have in the end.
constexpr uint32_t kOwnerReadsAndWrites = 0600;
// The names go in a URL, and a NameNode takes 64 KiB of headers.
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

std::string ReadExactly(Reader& reader, size_t size, const std::string& target) {
  std::string bytes(std::max<size_t>(size, 1), '\0');
  size_t filled = 0;
  // Even the reader of an empty file is asked once, since it has its check to make.
  do {
    const size_t count = reader.Read(std::span(bytes).subspan(filled));
    if (count == 0) break;
    filled += count;
  } while (filled < size);
  if (filled != size) throw Error(kFileChanged, "the source of {} is not of the size that was expected", target);
  bytes.resize(size);
  return bytes;
}

// WebHDFS can't give a file an erasure policy, but a file keeps that of the folder in which it was made.
bool HasOwnFolder(const Upload& upload) { return upload.attributes.erasure_policy.has_value(); }

std::string PartPath(const Upload& upload, uint64_t index) {
  return fmt::format("{}{}{}", upload.id, HasOwnFolder(upload) ? '/' : '.', index);
}

WebHdfsRequest Removal(const std::string& path) {
  return {.method = "DELETE",
          .operation = "DELETE",
          .path = path,
          .parameters = {{"recursive", "true"}},
          .is_cleanup = true};
}

WebHdfsRequest Appending(const std::string& path, Reader& bytes, uint64_t size) {
  return {.method = "POST", .operation = "APPEND", .path = path, .stream = &bytes, .size = size};
}

}  // namespace

HdfsUploads::HdfsUploads(WebHdfsClient& client, HdfsReads& reads, const HadoopConfiguration& configuration)
    : client_(client),
      reads_(reads),
      block_bytes_(configuration.GetNumber("dfs.blocksize").value_or(kUsualBlockBytes)),
      replication_(configuration.GetNumber("dfs.replication")),
      usual_permissions_(UsualPermissions(0666, configuration)) {}

void HdfsUploads::Begin(Upload& upload) const {
  client_.CheckName(upload.path);
  if (BlockBytes(upload) == 0)
    throw Error(sqlstate::kBadParameter, "{} can't have empty blocks", client_.UrlOf(upload.path));
  upload.id = TemporaryPath(upload.path);
  // Another process, with another configuration, may write a part.
  upload.attributes.block_bytes = BlockBytes(upload);
}

WebHdfsRequest HdfsUploads::Creation(const Upload& upload, uint64_t index) const {
  const Attributes& attributes = upload.attributes;
  WebHdfsRequest request{"PUT", "CREATE", PartPath(upload, index), usual_permissions_};
  auto& parameters = request.parameters;
  if (attributes.permissions) {
    parameters = {{"permission", OctalPermissions(*attributes.permissions | kOwnerReadsAndWrites)}};
  }
  parameters.insert(
      parameters.end(),
      {{"overwrite", "true"}, {"createparent", "false"}, {"blocksize", std::to_string(BlockBytes(upload))}});
  if (attributes.replication) {
    parameters.emplace_back("replication", std::to_string(*attributes.replication));
  } else if (replication_) {
    parameters.emplace_back("replication", std::to_string(*replication_));
  }
  return request;
}

Part HdfsUploads::WritePart(const Upload& upload, uint64_t index, Reader& bytes) {
  const uint64_t offset = index * upload.part_bytes;
  const uint64_t size = std::min(upload.part_bytes, upload.size - offset);
  DigestingReader digesting(bytes, reads_.LayoutFor(BlockBytes(upload)));
  const bool is_small = size <= kSmallTransferBytes;
  const std::string held = is_small ? ReadExactly(digesting, size, client_.UrlOf(upload.path)) : "";
  if (HasOwnFolder(upload)) {
    client_.Call({"PUT", "MKDIRS", upload.id});
    SetHdfsAttributes(client_, upload.id, FileKind::kFolder, {.erasure_policy = upload.attributes.erasure_policy});
  }
  WebHdfsRequest request = Creation(upload, index);
  request.body = held;
  client_.CallDataNode(request);
  if (!is_small) {
    // The stream may only replace the empty file. If it breaks off, it then can't make one after Abort has cleaned up.
    request.parameters.emplace_back("createflag", "OVERWRITE");
    request.stream = &digesting;
    request.size = size;
    client_.CallDataNode(request);
  }
  return {offset, size, bytes.Crc32c(), digesting.Receipt()};
}

void HdfsUploads::Commit(const Upload& upload, std::span<const Part> parts) {
  const std::string whole = PartPath(upload, 0);
  Join(upload, parts);
  reads_.CheckBytes(whole, BlockBytes(upload), parts);

  Attributes missing = upload.attributes;
  missing.replication.reset();
  // The default entries of a folder narrow the permissions that a file is made with.
  if (missing.permissions && (*missing.permissions & kOwnerReadsAndWrites) == kOwnerReadsAndWrites &&
      !HasAccessList(std::string(ParentOf(upload.path)))) {
    missing.permissions.reset();
  }
  SetHdfsAttributes(client_, whole, FileKind::kFile, missing);
  Publish(upload, parts);
  if (HasOwnFolder(upload)) client_.Call(Removal(upload.id));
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
    client_.CallDataNode(Appending(whole, *reads_.OpenUnchecked(sources[joined], 0, size), size));
    client_.Call(Removal(sources[joined]));
  }
}

// False where HDFS can't: in an encryption zone, under /.reserved/raw, or with a comma, which parts the names.
bool HdfsUploads::Concatenate(const std::string& target, std::span<const std::string> sources) {
  if (target.find(',') != std::string::npos) return false;
  try {
    client_.Call({"POST", "CONCAT", target, {{"sources", fmt::format("{}", fmt::join(sources, ","))}}});
  } catch (const Error& error) {
    if (error.State() == sqlstate::kBadParameter || error.State() == sqlstate::kIoError) return false;
    // The sources are gone if an answer was lost. If they went another way, the check of the whole will tell.
    if (error.State() != sqlstate::kUndefinedFile) throw;
  }
  return true;
}

void HdfsUploads::Publish(const Upload& upload, std::span<const Part> parts) {
  try {
    client_.Call({"PUT",
                  "RENAME",
                  PartPath(upload, 0),
                  {{"destination", upload.path}, {"renameoptions", upload.may_replace ? "OVERWRITE" : "NONE"}}});
  } catch (const Error& error) {
    if (error.State() != sqlstate::kUndefinedFile) throw;
    // Either an answer was lost, or someone removed the temporary file.
    reads_.CheckBytes(upload.path, BlockBytes(upload), parts);
  }
}

void HdfsUploads::Abort(const Upload& upload) {
  if (upload.id.empty()) return;
  if (HasOwnFolder(upload)) {
    client_.Call(Removal(upload.id));
    return;
  }
  for (uint64_t index = 0; index < upload.PartCount(); ++index) client_.Call(Removal(PartPath(upload, index)));
}

void HdfsUploads::Append(const std::string& path, const FileStatus& status, Reader& bytes, uint64_t size) {
  reads_.CheckVersion(path, status);
  // This fails for a file that someone else is writing, whose bytes must not be cut off below.
  reads_.Fingerprint(path);
  try {
    client_.CallDataNode(Appending(path, bytes, size));
    reads_.CheckTail(path, {status.size, size, bytes.Crc32c()});
  } catch (const Error& error) {
    if (error.State() == sqlstate::kPermissionDenied) throw;
    // A DataNode keeps what reached it. This is refused, and so retried, until it has closed the file.
    client_.Call({.method = "POST",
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
  const bool has_one = client_.Stat(folder).value_or(HdfsStatus{}).has_access_list;
  const std::scoped_lock lock(folders_mutex_);
  if (folder_has_access_list_.size() == kMostRememberedFolders) folder_has_access_list_.clear();
  return folder_has_access_list_[folder] = has_one;
}

}  // namespace fulmar::store
