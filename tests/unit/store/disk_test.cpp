// Uploads that are large enough to go round the page cache. tests/conformance has the rest.

#include "store/disk/disk.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <random>

#include "fails_with.h"
#include "store/bytes_reader.h"
#include "store/errors.h"
#include "store/local_file.h"
#include "temporary_folder.h"

namespace fulmar::store {
namespace {

constexpr size_t kMiB = 1 << 20;

class LargeUploadTest : public testing::Test {
 protected:
  // With stretches of zeros: across pieces, at the end of a part, and at the end of the file.
  static std::string Bytes(size_t size) {
    std::vector<uint64_t> words((size / sizeof(uint64_t)) + 1);
    std::ranges::generate(words, std::mt19937_64(size));
    std::string bytes(reinterpret_cast<const char*>(words.data()), size);
    for (const size_t start : {(3 * kMiB) + 5, 11 * kMiB, size - (5 * kMiB)})
      bytes.replace(start, 5 * kMiB, 5 * kMiB, '\0');
    return bytes;
  }

  std::vector<Part> Write(const std::string& bytes, uint64_t part_bytes) {
    upload_ = {.path = folder_.Path() / "file", .size = bytes.size(), .part_bytes = part_bytes};
    disk_.BeginUpload(upload_);
    std::vector<Part> parts;
    for (uint64_t index = 0; index < upload_.PartCount(); ++index) {
      BytesReader reader(std::string_view(bytes).substr(index * part_bytes, part_bytes));
      parts.push_back(disk_.WritePart(upload_, index, reader));
    }
    return parts;
  }

  testing::AssertionResult IsRefused(std::span<const Part> parts) {
    return FailsWith(kChecksumMismatch, "file", [&] { disk_.Commit(upload_, parts); });
  }

  TemporaryFolder folder_;
  Disk disk_{folder_.Path()};
  Upload upload_;
};

TEST_F(LargeUploadTest, KeepsBytesAndHoles) {
  for (const std::string& bytes : {Bytes(32 * kMiB), Bytes(33 * kMiB) + "end"}) {
    for (const uint64_t part_bytes : {16 * kMiB, 64 * kMiB}) {
      const std::vector<Part> parts = Write(bytes, part_bytes);
      disk_.Commit(upload_, parts);
      EXPECT_TRUE(LocalFile(upload_.path, O_RDONLY).Read(64 * kMiB) == bytes) << part_bytes;
      struct stat status{};
      ASSERT_EQ(stat(upload_.path.c_str(), &status), 0);
      EXPECT_LT(status.st_blocks * 512, 20 * kMiB);
    }
  }
}

TEST_F(LargeUploadTest, RefusesPartsThatAreMissingOrOutOfOrder) {
  std::vector<Part> parts = Write(Bytes(33 * kMiB), 16 * kMiB);
  EXPECT_TRUE(IsRefused(std::span(parts).subspan(1)));
  std::swap(parts[0], parts[1]);
  EXPECT_TRUE(IsRefused(parts));
}

TEST_F(LargeUploadTest, RefusesATemporaryThatWasChanged) {
  const std::vector<Part> parts = Write(Bytes(33 * kMiB), 16 * kMiB);
  const std::string written = disk_.Stat(upload_.id).value_or(FileStatus{}).version;
  // A file's times may move in steps of some milliseconds.
  while (disk_.Stat(upload_.id).value_or(FileStatus{}).version == written)
    LocalFile(upload_.id, O_WRONLY).WriteAt(9, "damage");
  EXPECT_TRUE(IsRefused(parts));
}

}  // namespace
}  // namespace fulmar::store
