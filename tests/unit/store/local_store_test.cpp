#include "store/local_store.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <thread>

#include "fails_with.h"
#include "store/folder_lock.h"
#include "temporary_folder.h"

namespace fulmar::store {
namespace {

class LocalStoreTest : public testing::Test {
 protected:
  std::vector<std::string> SortedList(const std::string& folder) const {
    std::vector<std::string> names = store_.List(folder);
    std::ranges::sort(names);
    return names;
  }

  TemporaryFolder folder_;
  LocalStore store_{folder_.Path() / "not" / "yet"};
};

TEST_F(LocalStoreTest, CopiedAndMappedBytesOutliveTheirFile) {
  for (const size_t size :
       {size_t{0}, size_t{1}, LocalStore::kLargestCopiedBytes, LocalStore::kLargestCopiedBytes + 1}) {
    std::string bytes(size, '\0');
    for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(i * 31);
    store_.Write("a/b/file", bytes);
    const SharedBytes read = store_.Read("a/b/file");
    store_.Remove("a/b/file");
    EXPECT_EQ(read.view, bytes);
  }
}

TEST_F(LocalStoreTest, AColdFileIsWholeAndMayBeWrittenAgainOnlyWithTheSameBytes) {
  for (const size_t size : {size_t{100}, size_t{16} << 20, (size_t{19} << 20) + 77}) {
    const std::string name = std::to_string(size);
    std::string bytes(size, '\0');
    for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(i % 251);
    store_.WriteCold(name, bytes);
    EXPECT_TRUE(store_.Read(name).view == bytes);
    store_.WriteCold(name, bytes);
    EXPECT_TRUE(FailsWith(sqlstate::kIoError, name, [&] { store_.WriteCold(name, bytes + "more"); }));
    EXPECT_TRUE(store_.Read(name).view == bytes);
  }
}

TEST_F(LocalStoreTest, NeverOverwrites) {
  store_.Write("file", "first");
  EXPECT_TRUE(FailsWith(sqlstate::kIoError, store_.Location("file"), [&] { store_.Write("file", "second"); }));
  EXPECT_EQ(store_.Read("file").view, "first");
}

TEST_F(LocalStoreTest, ListsOnlyTheFilesDirectlyInAFolder) {
  EXPECT_TRUE(store_.List("a").empty());
  for (const char* name : {"a/100% é", "a/x", "a/deeper/y", "z"}) store_.Write(name, "");
  EXPECT_EQ(SortedList("a"), (std::vector<std::string>{"a/100% é", "a/x"}));
  store_.Remove("a/x");
  store_.Remove("a/x");
  EXPECT_EQ(SortedList("a"), std::vector<std::string>{"a/100% é"});
}

TEST_F(LocalStoreTest, AMissingFileIsNamed) {
  EXPECT_TRUE(FailsWith(sqlstate::kUndefinedFile, "not/yet/gone", [&] { store_.Read("gone"); }));
}

TEST_F(LocalStoreTest, NamesStayUnderTheRoot) {
  for (const std::string& name : {std::string("a/../../x"), (folder_.Path() / "x").string()}) {
    EXPECT_TRUE(FailsWith(sqlstate::kBadParameter, name, [&] { store_.Write(name, ""); }));
  }
  EXPECT_TRUE(std::filesystem::is_empty(folder_.Path()));
}

TEST_F(LocalStoreTest, AWriteThatFailsHalfwayLeavesNoFile) {
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const auto result = FailsWith(sqlstate::kIoError, "a/big", [&] { store_.Write("a/big", std::string(1000, 'x')); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(result);
  EXPECT_TRUE(store_.List("a").empty());
}

TEST_F(LocalStoreTest, ThreadsWriteIntoOneNewFolder) {
  {
    std::vector<std::jthread> writers;
    writers.reserve(8);
    for (int writer = 0; writer < 8; ++writer) {
      writers.emplace_back([this, writer] { store_.Write(fmt::format("a/b/{}", writer), std::to_string(writer)); });
    }
  }
  ASSERT_EQ(store_.List("a/b").size(), 8);
  for (const std::string& name : store_.List("a/b")) EXPECT_EQ(store_.Read(name).view, name.substr(4));
}

TEST(FileError, AFullDiskHasItsOwnState) {
  for (const int number : {ENOSPC, EDQUOT}) {
    EXPECT_TRUE(
        FailsWith(sqlstate::kDiskFull, "can't write some/file", [&] { ThrowFileError(number, "write", "some/file"); }));
  }
}

TEST(FolderLockTest, RefusesASecondHolderUntilTheFirstLetsGo) {
  const TemporaryFolder folder;
  std::optional<FolderLock> first(folder.Path());
  EXPECT_TRUE(FailsWith(sqlstate::kInUse, folder.Path().string(), [&] { const FolderLock second(folder.Path()); }));
  first.reset();
  EXPECT_NO_THROW(FolderLock{folder.Path()});
}

}  // namespace
}  // namespace fulmar::store
