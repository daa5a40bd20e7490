#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "fails_with.h"
#include "store/checksum.h"
#include "store/errors.h"
#include "store/file_system.h"

namespace fulmar::store {

// The folder under test, from the command line.
inline std::string tested_url;

inline std::string RandomBytes(size_t size, unsigned seed = 1) {
  std::minstd_rand random(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

// Gives its bytes in small pieces. After `fails_at` of them, it throws sqlstate::kIoError.
class PieceReader final : public Reader {
 public:
  explicit PieceReader(std::string_view bytes, size_t fails_at = SIZE_MAX) : bytes_(bytes), fails_at_(fails_at) {}

  size_t Read(std::span<char> buffer) override {
    const std::string_view piece = bytes_.substr(position_, std::min<size_t>(buffer.size(), 50'000));
    position_ += piece.size();
    if (position_ >= fails_at_) throw Error(sqlstate::kIoError, "the source broke");
    return piece.copy(buffer.data(), piece.size());
  }
  uint32_t Crc32c() const override { return ExtendCrc32c(0, bytes_.substr(0, position_)); }

 private:
  std::string_view bytes_;
  size_t fails_at_;
  size_t position_ = 0;
};

// Gives each test a folder of its own.
class Conformance : public testing::Test {
 protected:
  using Names = std::vector<std::string>;

  Conformance() { EnsureFolder(folder_); }

  const Capabilities& Can() const { return store_->Can(); }
  std::string Path(std::string_view name) const { return JoinPath(folder_, name); }
  // The least that every store takes as a part. HDFS needs whole blocks, which Begin makes this size.
  uint64_t PartBytes() const { return std::max<uint64_t>(Can().smallest_part_bytes, 1 << 20); }

  void EnsureFolder(const std::string& path) {
    if (Can().has_folders) store_->MakeFolder(path);
  }

  Upload Begin(std::string_view name, uint64_t size, Upload upload = {}) {
    upload.path = Path(name);
    upload.size = size;
    if (upload.part_bytes == 0) upload.part_bytes = PartBytes();
    if (Can().has_blocks && !upload.attributes.block_bytes) upload.attributes.block_bytes = PartBytes();
    store_->BeginUpload(upload);
    return upload;
  }

  // The last part goes first.
  std::vector<Part> WriteParts(const Upload& upload, std::string_view bytes) {
    std::vector<Part> parts(upload.PartCount());
    for (size_t index = parts.size(); index-- > 0;) {
      PieceReader reader(bytes.substr(index * upload.part_bytes, upload.part_bytes));
      parts[index] = store_->WritePart(upload, index, reader);
    }
    return parts;
  }

  void Put(std::string_view name, std::string_view bytes, const Upload& settings = {}) {
    if (name.find('/') != std::string_view::npos) EnsureFolder(std::string(ParentOf(Path(name))));
    const Upload upload = Begin(name, bytes.size(), settings);
    try {
      store_->Commit(upload, WriteParts(upload, bytes));
    } catch (const Error&) {
      store_->Abort(upload);
      throw;
    }
  }

  FileStatus Status(std::string_view name) {
    std::optional<FileStatus> status = store_->Stat(Path(name));
    if (!status) throw Error(sqlstate::kUndefinedFile, "Stat does not find {}", name);
    return *status;
  }
  bool Exists(std::string_view name) { return store_->Stat(Path(name)).has_value(); }

  static std::string Drain(Reader& reader) {
    std::string bytes;
    std::vector<char> buffer(70'000);
    while (const size_t size = reader.Read(buffer)) bytes.append(buffer.data(), size);
    return bytes;
  }

  std::string Get(std::string_view name) {
    const FileStatus status = Status(name);
    return Drain(*store_->Open(Path(name), status, 0, status.size));
  }

  std::map<std::string, FileStatus> Entries(const std::string& folder) {
    std::map<std::string, FileStatus> entries;
    store_->List(folder, [&](std::vector<FileStatus>& page) {
      for (const FileStatus& entry : page) EXPECT_TRUE(entries.emplace(entry.name, entry).second) << entry.name;
    });
    return entries;
  }

  // In order.
  Names Listed() {
    Names names;
    for (const auto& [name, status] : Entries(folder_)) names.push_back(name);
    return names;
  }

  const Url url_ = ParseUrl(tested_url);
  const std::shared_ptr<FileSystem> store_ = OpenFileSystem(url_);
  const std::string folder_ = JoinPath(url_.path, testing::UnitTest::GetInstance()->current_test_info()->name());
};

}  // namespace fulmar::store
