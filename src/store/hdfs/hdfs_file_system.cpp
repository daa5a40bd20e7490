#include "store/hdfs/hdfs_file_system.h"

#include "store/errors.h"
#include "store/hdfs/delegation_tokens.h"
#include "store/hdfs/hdfs_attributes.h"
#include "store/hdfs/hdfs_reads.h"
#include "store/hdfs/hdfs_uploads.h"
#include "store/hdfs/webhdfs_client.h"
#include "store/retrier.h"

namespace fulmar::store {
namespace {

// The same files lie under this, as they are stored.
constexpr std::string_view kRawRoot = "/.reserved/raw";

class HdfsFileSystem final : public FileSystem {
 public:
  HdfsFileSystem(const Url& url, const HadoopConfiguration& configuration, std::shared_ptr<Retrier> retrier)
      : client_(url, configuration, std::move(retrier)),
        reads_(client_, configuration),
        uploads_(client_, reads_, configuration),
        folder_permissions_(UsualPermissions(0777, configuration)) {
    capabilities_.default_block_bytes = uploads_.UsualBlockBytes();
  }

  const Capabilities& Can() const override { return capabilities_; }

  std::string Canonical(const std::string& path) override {
    const std::string plain = IsWithin(path, kRawRoot) ? path.substr(kRawRoot.size()) : path;
    return ToString({"hdfs", client_.Cluster().identity, plain.empty() ? "/" : plain});
  }

  std::optional<FileStatus> Stat(const std::string& path) override {
    std::optional<HdfsStatus> found = client_.Stat(path);
    return found ? std::optional(std::move(found->status)) : std::nullopt;
  }

  void List(const std::string& folder, const PageHandler& handle) override {
    WebHdfsRequest request{"GET", "LISTSTATUS_BATCH", folder};
    for (bool is_last = false; !is_last;) {
      ListingPage page = ParseListing(client_.Call(request));
      is_last = page.is_last;
      if (page.entries.empty()) {
        if (is_last) return;
        throw Error(kUnavailable, "the listing of {} broke off", client_.UrlOf(folder));
      }
      // A file is listed as itself, with no name.
      if (page.entries[0].name.empty()) throw Error(sqlstate::kUndefinedFile, "{} is no folder", client_.UrlOf(folder));
      request.parameters = {{"startafter", page.entries.back().name}};
      handle(page.entries);
    }
  }

  std::unique_ptr<FileReader> Open(const std::string& path, const FileStatus& status, uint64_t offset,
                                   uint64_t size) override {
    return reads_.Open(path, status, offset, size);
  }
  void CheckRead(const std::string& path, const FileStatus& status, std::span<const Part> parts) override {
    reads_.CheckRead(path, status, parts);
  }
  std::optional<std::string> Fingerprint(const std::string& path, const FileStatus&) override {
    return reads_.Fingerprint(path);
  }

  void BeginUpload(Upload& upload) override { uploads_.Begin(upload); }
  Part WritePart(const Upload& upload, uint64_t index, Reader& bytes) override {
    return Writing(upload, [&] { return uploads_.WritePart(upload, index, bytes); });
  }
  void Commit(const Upload& upload, std::span<const Part> parts) override {
    Writing(upload, [&] { uploads_.Commit(upload, parts); });
  }
  void Abort(const Upload& upload) override { uploads_.Abort(upload); }
  void Append(const std::string& path, const FileStatus& status, Reader& bytes, uint64_t size) override {
    uploads_.Append(path, status, bytes, size);
  }

  void MakeFolder(const std::string& path) override {
    if (!ParseBoolean(client_.Call({"PUT", "MKDIRS", path, folder_permissions_}))) {
      throw Error(sqlstate::kIoError, "HDFS did not make the folder {}", client_.UrlOf(path));
    }
  }

  void Rename(const std::string& from, const std::string& to) override {
    client_.CheckName(to);
    const std::optional<HdfsStatus> before = client_.Stat(from);
    try {
      // Without an option, a folder at `to` would take the source in, and a refusal would give no reason.
      client_.Call({"PUT", "RENAME", from, {{"destination", to}, {"renameoptions", "NONE"}}});
    } catch (const Error& error) {
      if (error.State() != sqlstate::kUndefinedFile || !before) throw;
      // It was done, and the answer lost, if the very same file now has the new name.
      const std::optional<HdfsStatus> after = client_.Stat(to);
      if (!after || FileIdOf(after->status) != FileIdOf(before->status)) throw;
    }
  }

  void RemoveFiles(std::span<const std::string> paths) override {
    for (const std::string& path : paths) Remove(path, false);
  }
  void RemoveFolder(const std::string& path) override { Remove(path, true); }

  void ReadExtended(const std::string& path, bool access_list, bool extended, Attributes& attributes) override {
    ReadHdfsAttributes(client_, path, access_list, extended, attributes);
  }
  void SetAttributes(const std::string& path, FileKind kind, const Attributes& attributes) override {
    SetHdfsAttributes(client_, path, kind, attributes);
  }

  std::vector<SnapshotChange> CompareSnapshots(const std::string& folder, const std::string& from,
                                               const std::string& to) override {
    return ParseSnapshotChanges(
        client_.Call({"GET", "GETSNAPSHOTDIFF", folder, {{"oldsnapshotname", from}, {"snapshotname", to}}}));
  }

 private:
  // A failure would otherwise name only a temporary file.
  template <typename Action>
  std::invoke_result_t<Action> Writing(const Upload& upload, const Action& action) {
    try {
      return action();
    } catch (const Error& error) {
      if (error.State() == sqlstate::kCancelled) throw;
      throw Error(error.State(), "can't write {}: {}", client_.UrlOf(upload.path), error.what());
    }
  }

  void Remove(const std::string& path, bool is_recursive) {
    const WebHdfsRequest request{"DELETE", "DELETE", path, {{"recursive", is_recursive ? "true" : "false"}}};
    // False may also mean that it was not there.
    if (!ParseBoolean(client_.Call(request)) && client_.Stat(path)) {
      throw Error(sqlstate::kIoError, "HDFS did not remove {}", client_.UrlOf(path));
    }
  }

  Capabilities capabilities_{.has_folders = true, .has_blocks = true, .time_step_ns = 1'000'000};
  WebHdfsClient client_;
  HdfsReads reads_;
  HdfsUploads uploads_;
  WebHdfsParameters folder_permissions_;
};

}  // namespace

std::shared_ptr<FileSystem> OpenHdfs(const Url& url, const FileSystemOptions& options) {
  return std::make_shared<HdfsFileSystem>(url, HadoopConfiguration(options.properties), options.retrier);
}

std::string FetchDelegationToken(const Url& url, const FileSystemOptions& options, const std::string& renewer) {
  WebHdfsClient client(url, HadoopConfiguration(options.properties),
                       options.retrier ? options.retrier : std::make_shared<Retrier>(), renewer);
  client.Stat("/");
  const std::string token = client.Token();
  return token.empty() ? "" : LabelDelegationToken(token, client.Cluster());
}

}  // namespace fulmar::store
