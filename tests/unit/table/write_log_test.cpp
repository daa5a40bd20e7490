#include "table/write_log.h"

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "fails_with.h"
#include "temporary_folder.h"

namespace fulmar::table {
namespace {

namespace fs = std::filesystem;
using Records = std::vector<std::string>;

class WriteLogTest : public testing::Test {
 protected:
  static constexpr size_t kFileHeaderBytes = 20;
  static constexpr size_t kRecordHeaderBytes = 24;

  WriteLog Open(LogSequence start = 1, LogSequence end = 0) {
    read_.clear();
    return {folder_.Path(), start, end,
            [&](LogSequence /*sequence*/, std::string_view record) { read_.emplace_back(record); }};
  }

  // Returns the first file's bytes, up to the end of its records.
  std::string Write(const Records& records) {
    WriteLog log = Open();
    for (const std::string& record : records) log.Append(record);
    std::ifstream file(FirstFile(), std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {}).substr(0, log.Bytes());
  }

  fs::path FirstFile() const { return folder_.Path() / "00000000000000000001.log"; }
  void Replace(const std::string& bytes) const { std::ofstream(FirstFile(), std::ios::binary) << bytes; }

  TemporaryFolder folder_;
  Records read_;
};

TEST_F(WriteLogTest, ALogCutAnywhereKeepsItsWholeRecordsAndGoesOn) {
  const Records records = {"one", "", "three"};
  const std::string bytes = Write(records);
  for (size_t size = 0; size <= bytes.size(); ++size) {
    Records whole;
    for (size_t end = kFileHeaderBytes; const std::string& record : records) {
      end += kRecordHeaderBytes + record.size();
      if (end <= size) whole.push_back(record);
    }
    for (const auto& file : fs::directory_iterator(folder_.Path())) fs::remove(file);
    Replace(bytes.substr(0, size));
    Open().Append("next");
    whole.emplace_back("next");
    Open();
    ASSERT_EQ(read_, whole) << size;
  }
}

TEST_F(WriteLogTest, DamageToAnyByteBeforeTheLastRecordIsReportedAndLeftAlone) {
  const std::string bytes = Write({"one", "two", "last"});
  for (size_t offset = 0; offset < bytes.size() - kRecordHeaderBytes - 4; ++offset) {
    std::string damaged = bytes;
    damaged[offset] ^= 0x10;
    Replace(damaged);
    const bool is_in_version = offset >= 8 && offset < 12;
    EXPECT_TRUE(FailsWith(is_in_version ? sqlstate::kUnsupported : sqlstate::kCorruptData, FirstFile().string(),
                          [&] { Open(); }));
    ASSERT_EQ(fs::file_size(FirstFile()), bytes.size());
  }
}

TEST_F(WriteLogTest, ATornRecordThatQuotesAnotherLogIsOnlyTorn) {
  const std::string other = Write({"a", "b", "c"});
  fs::remove(FirstFile());
  const std::string bytes = Write({"one", other + "tail"});
  Replace(bytes.substr(0, bytes.size() - 1));
  Open();
  EXPECT_EQ(read_, Records{"one"});
}

TEST_F(WriteLogTest, AMissingFileIsReportedUnlessItsRecordsAreNotNeeded) {
  const std::string large(size_t{9} << 20, 'x');
  Write({large, "two"});
  Open();
  EXPECT_EQ(read_.size(), 2);
  fs::remove(FirstFile());
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "records 1 to 1 are missing", [&] { Open(); }));
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "records 3 to 4 are missing", [&] { Open(2, 4); }));
  Open(2, 2);
  EXPECT_EQ(read_, Records{"two"});
}

TEST_F(WriteLogTest, AFileThatComesBackAfterItWasTrimmedIsIgnored) {
  const std::string bytes = Write({"one"});
  Open(6, 5).Append("six");
  Replace(bytes);
  EXPECT_EQ(Open(6, 5).Last(), 6);
  EXPECT_EQ(read_, Records{"six"});
  EXPECT_FALSE(fs::exists(FirstFile()));
}

}  // namespace
}  // namespace fulmar::table
