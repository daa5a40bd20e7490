#include "cluster/narrow_values.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "fails_with.h"

namespace fulmar::cluster {
namespace {

// Returns the size in between.
template <typename T>
size_t RoundTrip(const std::vector<T>& values) {
  std::string narrowed;
  PutNarrowed({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}, sizeof(T), narrowed);
  std::vector<T> back(values.size());
  ByteReader input(narrowed);
  TakeNarrowed(input, sizeof(T), {reinterpret_cast<char*>(back.data()), back.size() * sizeof(T)});
  EXPECT_TRUE(back == values);
  EXPECT_TRUE(input.AtEnd());
  return narrowed.size();
}

template <typename T>
void TryEverySpread() {
  for (size_t bits = 0; bits < 8 * sizeof(T); ++bits) {
    std::mt19937_64 random(bits);
    const auto any = [&] { return static_cast<T>(static_cast<unsigned __int128>(random()) << 64 | random()); };
    const T first = any();
    const auto edge = static_cast<T>(T{1} << bits);
    for (const T difference : {edge, static_cast<T>(edge - 1), static_cast<T>(-edge), static_cast<T>(-edge - 1)}) {
      RoundTrip<T>({first, static_cast<T>(first + difference)});
    }
    std::vector<T> values(1 + random() % 100);
    for (T& value : values) value = static_cast<T>(first + any() % edge);
    RoundTrip(values);
  }
}

TEST(NarrowValues, AnyBitsComeBack) {
  TryEverySpread<uint8_t>();
  TryEverySpread<uint16_t>();
  TryEverySpread<uint32_t>();
  TryEverySpread<uint64_t>();
  TryEverySpread<unsigned __int128>();
  EXPECT_EQ(RoundTrip<int64_t>({}), 0U);
}

TEST(NarrowValues, TakeAsFewBytesAsTheirDifferencesNeed) {
  EXPECT_EQ(RoundTrip<int64_t>({0, 127, -128}), 2U + 3);
  EXPECT_EQ(RoundTrip<int64_t>({0, 128, 0}), 2U + 3 * 2);
  EXPECT_EQ(RoundTrip<int64_t>({0, 0, -32769}), 2U + 3 * 4);
  EXPECT_EQ(RoundTrip<__int128>({0, 1000, -1000}), 2U + 3 * 2 + 2 + 3);
}

TEST(NarrowValues, RefuseMalformedInput) {
  const auto take = [](std::string_view bytes) {
    std::string values(2 * sizeof(int64_t), '\0');
    ByteReader input(bytes);
    TakeNarrowed(input, sizeof(int64_t), values);
  };
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "3 bytes", [&] { take("\1\3abcdef"); }));
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "ends too soon", [&] { take("\1\2xyz"); }));
}

}  // namespace
}  // namespace fulmar::cluster
