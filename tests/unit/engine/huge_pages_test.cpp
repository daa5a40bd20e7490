#include "engine/huge_pages.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace fulmar::engine {
namespace {

constexpr size_t kPage = HugePages::kPageBytes;

// Checks that it is zeroed, and then fills it.
std::span<char> Use(HugePages& pages, size_t bytes) {
  const std::span memory(static_cast<char*>(pages.Take(bytes)), bytes);
  EXPECT_EQ(std::ranges::count(memory, 0), std::ssize(memory));
  std::ranges::fill(memory, 1);
  return memory;
}

void UseAndReturn(HugePages& pages, size_t bytes) { pages.Return(Use(pages, bytes).data(), bytes); }

TEST(HugePages, KeepNoMoreThanTheyMay) {
  HugePages pages;
  UseAndReturn(pages, kPage);
  EXPECT_EQ(pages.KeptBytes(), 0U);
  pages.KeepAtMost(3 * kPage);
  UseAndReturn(pages, 2 * kPage + 1);
  EXPECT_EQ(pages.KeptBytes(), 3 * kPage);
  UseAndReturn(pages, 4 * kPage);
  EXPECT_EQ(pages.KeptBytes(), 0U);
}

TEST(HugePages, GiveUpAsMuchAsIsTakenAndSpareWhatIsInUse) {
  HugePages pages;
  pages.KeepAtMost(8 * kPage);
  UseAndReturn(pages, 5 * kPage);
  const std::span<char> held = Use(pages, 2 * kPage);
  EXPECT_EQ(pages.KeptBytes(), 3 * kPage);
  pages.ReleaseAll();
  EXPECT_EQ(pages.KeptBytes(), 0U);
  EXPECT_EQ(std::ranges::count(held, 1), std::ssize(held));
  pages.Return(held.data(), held.size());
}

}  // namespace
}  // namespace fulmar::engine
