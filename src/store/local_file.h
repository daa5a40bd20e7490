#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "base/shared_bytes.h"

namespace fulmar::store {

// Throws the Error for a system call that failed with `error_number`, as in "can't write PATH: reason".
[[noreturn]] void ThrowFileError(int error_number, std::string_view action, const std::filesystem::path& path);

// Makes a folder and its missing parents, so that they survive a power cut.
void CreateFolders(const std::filesystem::path& folder);

// An open file or folder on a local disk. Failures are thrown.
class LocalFile {
 public:
  // `flags` are those of open(2).
  LocalFile(std::filesystem::path path, int flags);
  LocalFile(const LocalFile&) = delete;
  LocalFile& operator=(const LocalFile&) = delete;
  ~LocalFile();

  int Descriptor() const { return descriptor_; }
  size_t Size() const;
  // Up to `size` bytes from the current position.
  std::string Read(size_t size);
  // Fills all of `target`. Any thread may call it.
  void ReadAt(size_t offset, std::span<char> target) const;
  // The first `size` bytes, which outlive this object.
  SharedBytes Map(size_t size) const;
  void Write(std::string_view bytes);
  void WriteAt(size_t offset, std::string_view bytes);
  void Truncate(size_t size);
  void Sync();
  // Makes the bytes and the size durable, but not the times.
  void SyncData();

 private:
  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace fulmar::store
