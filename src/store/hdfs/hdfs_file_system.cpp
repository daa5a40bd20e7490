#include "store/hdfs/hdfs_file_system.h"

#include "store/errors.h"
#include "store/hdfs/delegation_tokens.h"
#include "store/hdfs/hdfs_attributes.h"
#include "store/hdfs/hdfs_cluster.h"
#include "store/hdfs/hdfs_reads.h"
#include "store/hdfs/hdfs_uploads.h"
#include "store/retrier.h"

namespace fulmar::store {
namespace {

// The same files lie under this, as they are stored.
constexpr std::string_view kRawRoot = "/.reserved/raw";

class HdfsFileSystem final : public FileSystem {
 public:
  HdfsFileSystem(const Url& url, const HadoopConfiguration& configuration, const std::shared_ptr<Retrier>& retrier)
      : cluster_(url, configuration, retrier),
        reads_(cluster_, configuration),
        uploads_(cluster_, reads_, configuration),
        folder_permissions_(UsualPermissions(0777, configuration)) {
    capabilities_.default_block_bytes = uploads_.UsualBlockBytes();
  }

  const Capabilities& Can() const override { return capabilities_; }

  std::string Canonical(const std::string& path) override {
    const std::string plain = IsWithin(path, kRawRoot) ? path.substr(kRawRoot.size()) : path;
    return ToString({"hdfs", cluster_.Client().Cluster().identity, plain.empty() ? "/" : plain});
  }

  std::optional<FileStatus> Stat(const std::string& path) override {
    std::optional<HdfsStatus> found = cluster_.Calls().Stat(path);
    return found ? std::optional(std::move(found->status)) : std::nullopt;
  }

  void List(const std::string& folder, const PageHandler& handle) override {
    std::string after;
    for (bool is_last = false; !is_last;) {
      ListingPage page = cluster_.Calls().List(folder, after);
      is_last = page.is_last;
      if (page.entries.empty()) {
        if (is_last) return;
        throw Error(kUnavailable, "the listing of {} broke off", cluster_.UrlOf(folder));
      }
      if (page.entries[0].name.empty())
        throw Error(sqlstate::kUndefinedFile, "{} is no folder", cluster_.UrlOf(folder));
      after = page.entries.back().name;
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
    if (!cluster_.Calls().MakeFolder(path, folder_permissions_)) {
      throw Error(sqlstate::kIoError, "HDFS did not make the folder {}", cluster_.UrlOf(path));
    }
  }

  void Rename(const std::string& from, const std::string& to) override {
    cluster_.Client().CheckName(to);
    const std::optional<HdfsStatus> before = cluster_.Calls().Stat(from);
    try {
      cluster_.Calls().Rename(from, to, false);
    } catch (const Error& error) {
      if (error.State() != sqlstate::kUndefinedFile || !before) throw;
      // It was done, and the answer lost, if the very same file now has the new name.
      const std::optional<HdfsStatus> after = cluster_.Calls().Stat(to);
      if (!after || FileIdOf(after->status) != FileIdOf(before->status)) throw;
    }
  }

  void RemoveFiles(std::span<const std::string> paths) override {
    for (const std::string& path : paths) Remove(path, Removal::kFile);
  }
  void RemoveFolder(const std::string& path) override { Remove(path, Removal::kTree); }

  void ReadExtended(const std::string& path, bool access_list, bool extended, Attributes& attributes) override {
    ReadHdfsAttributes(cluster_.Client(), path, access_list, extended, attributes);
  }
  void SetAttributes(const std::string& path, FileKind kind, const Attributes& attributes) override {
    SetHdfsAttributes(cluster_, path, kind, attributes);
  }

  std::vector<SnapshotChange> CompareSnapshots(const std::string& folder, const std::string& from,
                                               const std::string& to) override {
    return ParseSnapshotChanges(
        cluster_.Client().Call({"GET", "GETSNAPSHOTDIFF", folder, {{"oldsnapshotname", from}, {"snapshotname", to}}}));
  }

 private:
  // A failure would otherwise name only a temporary file.
  template <typename Action>
  std::invoke_result_t<Action> Writing(const Upload& upload, const Action& action) {
    try {
      return action();
    } catch (const Error& error) {
      if (error.State() == sqlstate::kCancelled) throw;
      throw Error(error.State(), "can't write {}: {}", cluster_.UrlOf(upload.path), error.what());
    }
  }

  void Remove(const std::string& path, Removal removal) {
    // False may also mean that it was not there.
    if (!cluster_.Calls().Remove(path, removal) && cluster_.Calls().Stat(path)) {
      throw Error(sqlstate::kIoError, "HDFS did not remove {}", cluster_.UrlOf(path));
    }
  }

  Capabilities capabilities_{.has_folders = true, .has_blocks = true, .time_step_ns = 1'000'000};
  HdfsCluster cluster_;
  HdfsReads reads_;
  HdfsUploads uploads_;
  NewPermissions folder_permissions_;
};

}  // namespace

std::shared_ptr<FileSystem> OpenHdfs(const Url& url, const FileSystemOptions& options) {
  return std::make_shared<HdfsFileSystem>(url, HadoopConfiguration(options.properties), options.retrier);
}

std::string FetchDelegationToken(const Url& url, const FileSystemOptions& options, const std::string& renewer) {
  WebHdfsClient client(url, HadoopConfiguration(options.properties),
                       options.retrier ? options.retrier : std::make_shared<Retrier>(), renewer);
  WebHdfsCalls(client).Stat("/");
  const std::string token = client.Token();
  return token.empty() ? "" : LabelDelegationToken(token, client.Cluster());
}

}  // namespace fulmar::store
