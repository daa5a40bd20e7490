#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "store/local_file.h"

namespace fulmar::store {

// Writes whole pieces of a file from one buffer straight to the device. Filling the page cache would cost more
// processor time than all else in a download. For one thread at a time.
class DirectFile {
 public:
  // One huge page, which reaches the device as one segment.
  static constexpr size_t kPieceBytes = 2 << 20;

  // Null if the file system has no direct transfers.
  static std::unique_ptr<DirectFile> Open(const std::string& path);

  explicit DirectFile(const std::string& path);

  std::span<char> Buffer() const { return {buffer_, kPieceBytes}; }
  // All of the buffer, at a multiple of its size.
  void Write(uint64_t offset) { file_.WriteAt(offset, {buffer_, kPieceBytes}); }

 private:
  LocalFile file_;
  std::shared_ptr<void> mapping_;
  char* buffer_ = nullptr;
};

}  // namespace fulmar::store
