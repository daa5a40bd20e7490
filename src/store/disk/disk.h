#pragma once

#include "store/file_system.h"

namespace fulmar::store {

// The files of this machine. An upload is a temporary beside its file, which is checked against its CRC32C.
class Disk final : public FileSystem {
 public:
  // The step of times is that of the file system that holds `path`.
  explicit Disk(const std::string& path);

  const Capabilities& Can() const override { return can_; }
  std::string Canonical(const std::string& path) override;
  std::optional<FileStatus> Stat(const std::string& path) override;
  void List(const std::string& folder, const PageHandler& handle) override;

  std::unique_ptr<FileReader> Open(const std::string& path, const FileStatus& status, uint64_t offset,
                                   uint64_t size) override;
  void CheckRead(const std::string& path, const FileStatus& status, std::span<const Part> parts) override;
  std::optional<std::string> Fingerprint(const std::string&, const FileStatus&) override { return std::nullopt; }

  // An id that is set already is kept, as the path of the temporary.
  void BeginUpload(Upload& upload) override;
  // Blocks of zeros become holes. A large file goes round the page cache.
  Part WritePart(const Upload& upload, uint64_t index, Reader& bytes) override;
  // With a reflink, or else inside the kernel. Holes stay holes.
  std::optional<Part> CopyPart(const Upload& upload, uint64_t index, FileSystem& source, const std::string& path,
                               const FileStatus& status) override;
  void Commit(const Upload& upload, std::span<const Part> parts) override;
  void Abort(const Upload& upload) override;
  void Sync(const std::string& path) override;

  void MakeFolder(const std::string& path) override;
  // Takes the place of a file or a link at once.
  void MakeLink(const std::string& path, const std::string& target) override;
  void Rename(const std::string& from, const std::string& to) override;
  void RemoveFiles(std::span<const std::string> paths) override;
  void RemoveFolder(const std::string& path) override;
  void SetAttributes(const std::string& path, FileKind kind, const Attributes& attributes) override;

 private:
  Capabilities can_;
};

// The status of what `path` leads to, if it is a link on a disk; nothing if that is missing. Otherwise as Stat.
std::optional<FileStatus> StatThroughLinks(FileSystem& store, const std::string& path);

}  // namespace fulmar::store
