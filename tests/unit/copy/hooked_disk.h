#pragma once

#include <functional>
#include <memory>
#include <string>

#include "store/disk/disk.h"

namespace fulmar::copy {

// A disk that calls a test's hook before each step, which may throw, or change files. Bytes always pass through it.
class HookedDisk final : public store::FileSystem {
 public:
  // The path of "write" and "commit" is the temporary's. "page" follows each entry of a listing.
  using Hook = std::function<void(std::string_view step, const std::string& path)>;
  using FileStatus = store::FileStatus;
  using Parts = std::span<const store::Part>;
  using Upload = store::Upload;

  explicit HookedDisk(Hook hook) : hook_(std::move(hook)) {}

  const store::Capabilities& Can() const override { return disk_.Can(); }
  std::string Canonical(const std::string& path) override { return disk_.Canonical(path); }
  std::optional<FileStatus> Stat(const std::string& path) override { return disk_.Stat(path); }
  void List(const std::string& folder, const PageHandler& handle) override {
    hook_("list", folder);
    disk_.List(folder, [&](std::vector<FileStatus>& entries) {
      for (FileStatus& entry : entries) {
        std::vector page{std::move(entry)};
        if (const auto name = listed_as.find(page[0].name); name != listed_as.end()) page[0].name = name->second;
        handle(page);
        hook_("page", folder);
      }
    });
  }
  std::unique_ptr<store::FileReader> Open(const std::string& path, const FileStatus& status, uint64_t offset,
                                          uint64_t size) override {
    hook_("open", path);
    return std::make_unique<Reader>(hook_, path, disk_.Open(path, status, offset, size));
  }
  void CheckRead(const std::string& path, const FileStatus& status, Parts parts) override {
    hook_("check", path);
    disk_.CheckRead(path, status, parts);
  }
  std::optional<std::string> Fingerprint(const std::string&, const FileStatus&) override { return std::nullopt; }
  void BeginUpload(Upload& upload) override { disk_.BeginUpload(upload); }
  store::Part WritePart(const Upload& upload, uint64_t index, store::Reader& bytes) override {
    hook_("write", upload.id);
    store::Part part = disk_.WritePart(upload, index, bytes);
    hook_("written", upload.id);
    return part;
  }
  void Commit(const Upload& upload, Parts parts) override {
    hook_("commit", upload.id);
    disk_.Commit(upload, parts);
  }
  void Abort(const Upload& upload) override { disk_.Abort(upload); }
  void Sync(const std::string& path) override { hook_("sync", path); }
  void MakeFolder(const std::string& path) override { disk_.MakeFolder(path); }
  void Rename(const std::string& from, const std::string& to) override {
    hook_("rename", from);
    disk_.Rename(from, to);
  }
  void RemoveFiles(std::span<const std::string> paths) override {
    hook_("remove", paths[0]);
    disk_.RemoveFiles(paths);
  }
  void RemoveFolder(const std::string& path) override { disk_.RemoveFolder(path); }
  void SetAttributes(const std::string& path, store::FileKind kind, const store::Attributes& attributes) override {
    disk_.SetAttributes(path, kind, attributes);
  }

  // Names that listings give in place of the real ones.
  std::map<std::string, std::string> listed_as;

 private:
  // Gives a thousand bytes at a time, and calls "read" after each.
  class Reader final : public store::FileReader {
   public:
    Reader(const Hook& hook, std::string path, std::unique_ptr<store::FileReader> inner)
        : hook_(hook), path_(std::move(path)), inner_(std::move(inner)) {}

    size_t Read(std::span<char> buffer) override {
      const size_t size = inner_->Read(buffer.first(std::min<size_t>(buffer.size(), 1000)));
      if (size > 0) hook_("read", path_);
      return size;
    }
    uint32_t Crc32c() const override { return inner_->Crc32c(); }
    store::Part Finished() const override { return inner_->Finished(); }

   private:
    const Hook& hook_;
    std::string path_;
    std::unique_ptr<store::FileReader> inner_;
  };

  Hook hook_;
  store::Disk disk_{"/"};
};

}  // namespace fulmar::copy
