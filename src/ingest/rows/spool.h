#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/shared_bytes.h"
#include "ingest/files.h"
#include "store/local_file.h"

namespace fulmar::ingest {

// Bytes that a client has sent. A few stay in memory, and more go to a scratch file, which is removed with this.
class Spool {
 public:
  static constexpr size_t kMemoryBytes = size_t{128} << 10;

  explicit Spool(std::filesystem::path spill_directory) : spill_directory_(std::move(spill_directory)) {}

  void Append(std::string_view bytes);
  uint64_t Size() const { return size_; }

  // All the bytes, until the next call that is not const.
  std::string_view View();

  // A file with all the bytes, in a folder of its own.
  std::filesystem::path File();

 private:
  std::filesystem::path spill_directory_;
  uint64_t size_ = 0;
  std::string memory_;
  std::unique_ptr<ScratchFolder> folder_;
  std::unique_ptr<store::LocalFile> file_;
  SharedBytes mapped_;
};

}  // namespace fulmar::ingest
