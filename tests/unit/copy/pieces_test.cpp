#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "copy/bandwidth.h"
#include "copy/compare.h"
#include "copy/globs.h"
#include "copy/sorted_entries.h"
#include "copy/split.h"
#include "store/disk/disk.h"

namespace fulmar::copy {
namespace {

TEST(SortedEntriesTest, GivesEveryEntryInOrderHoweverManyAreSpilled) {
  for (const size_t count : {0, 1, 300, 301, 5000}) {
    std::minstd_rand random(count);
    SortedEntries entries(300);
    std::vector<std::string> names;
    for (size_t index = 0; index < count; ++index) {
      const std::string name = names.emplace_back(std::to_string(random()) + "é");
      entries.Add({.name = name, .attributes = {.modified_ns = -5, .owner = name, .extended = {{{"key", name}}}}});
    }
    std::ranges::sort(names);
    for (const std::string& name : names) {
      const store::FileStatus* entry = entries.Next();
      ASSERT_NE(entry, nullptr);
      EXPECT_EQ(entry->name, name);
      EXPECT_EQ(entry->attributes.modified_ns, -5);
      EXPECT_EQ(entry->attributes.owner, name);
      EXPECT_EQ(entry->attributes.group, std::nullopt);
      EXPECT_EQ(entry->attributes.extended->at("key"), name);
    }
    EXPECT_EQ(entries.Next(), nullptr);
  }
}

TEST(GlobsTest, MatchAsInAnIgnoreFile) {
  const auto matches = [](const char* pattern, const char* path) { return Globs({pattern}).Match(path, false); };
  EXPECT_TRUE(matches("*.log", "a/b/c.log"));
  EXPECT_TRUE(matches("*", ".hidden"));
  EXPECT_FALSE(matches("*.log", "a.log/b"));
  EXPECT_TRUE(matches("/top", "top"));
  EXPECT_FALSE(matches("/top", "a/top"));
  EXPECT_TRUE(matches("./a/[bc]?", "a/cx"));
  EXPECT_FALSE(matches("a/*", "a/b/c"));
  EXPECT_TRUE(matches("a/**", "a/b/c"));
  EXPECT_FALSE(matches("a/**", "a"));
  EXPECT_TRUE(matches("a/**/c", "a/c"));
  EXPECT_TRUE(matches("**/b/c", "b/b/x/b/c"));
  EXPECT_FALSE(matches("build/", "a/build"));
  EXPECT_TRUE(Globs({"build/"}).Match("a/build", true));
}

TEST(SplitTest, MakesPartsOfWholeBlocksAndNotTooMany) {
  store::Disk disk("/");
  const auto part_bytes = [&](const Job& job, uint64_t size) {
    return ChoosePartBytes(job, disk, disk, "/file", {.attributes = {.block_bytes = 1000}}, {.size = size});
  };
  EXPECT_EQ(part_bytes({.chunk_bytes = 2500}, 100'000), 3000);
  EXPECT_EQ(part_bytes({.chunk_bytes = 2500, .chunk_blocks = 7}, 100'000), 7000);
  EXPECT_EQ(part_bytes({.chunk_bytes = UINT64_MAX}, 100'001), 101'000);
  EXPECT_EQ(part_bytes({.chunk_bytes = 1}, 1'000'000'000), 101'000);
  EXPECT_GT(part_bytes({}, 0), 0);
}

TEST(ObjectTimeTest, IsTheStatedOneUnlessThatIsTheUploadsSecond) {
  EXPECT_EQ(ObjectTime(7'250'000'000, 3'000'000'001), 3'000'000'001);
  EXPECT_EQ(ObjectTime(7'250'000'000, 7'000'000'000), 7'250'000'000);
}

TEST(BandwidthTest, StopsWaitingOnRequest) {
  std::stop_source stop;
  stop.request_stop();
  EXPECT_LT(Bandwidth(1).Take(1'000'000, stop.get_token()), std::chrono::hours(1));
}

}  // namespace
}  // namespace fulmar::copy
