#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>

// Columns are packed, filtered and computed in blocks of rows that fit in the processor's first cache.
namespace fulmar::format {

static_assert(std::endian::native == std::endian::little, "tablets are read in place, and are little-endian");

__extension__ using Int128 = __int128;

inline constexpr size_t kBlockRows = 2048;
// Kernels may write whole vectors past the last row, so their output has this many slots.
inline constexpr size_t kBlockCapacity = kBlockRows + 32;

template <typename T>
struct alignas(64) BlockArray : std::array<T, kBlockCapacity> {};

inline size_t BlockCount(size_t rows) { return (rows + kBlockRows - 1) / kBlockRows; }
inline size_t RowsInBlock(size_t rows, size_t block) { return std::min(kBlockRows, rows - block * kBlockRows); }

// Differences and sums that wrap around, so that any two int64 values have a distance.
inline uint64_t Distance(int64_t from, int64_t to) { return static_cast<uint64_t>(to) - static_cast<uint64_t>(from); }
inline int64_t Advance(int64_t from, uint64_t distance) {
  return static_cast<int64_t>(static_cast<uint64_t>(from) + distance);
}

// The integers from `low` to `high`, both included. Empty when made with no arguments.
struct Interval {
  bool Empty() const { return low > high; }
  void Include(Interval other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
  bool operator==(const Interval&) const = default;

  int64_t low = std::numeric_limits<int64_t>::max();
  int64_t high = std::numeric_limits<int64_t>::min();
};

// The rows from `begin`, included, to `end`, excluded.
struct RowRange {
  size_t Size() const { return end - begin; }

  size_t begin = 0;
  size_t end = 0;
};

// One bit for each row of a block.
struct alignas(64) RowMask {
  static constexpr size_t kWords = kBlockRows / 64;

  static RowMask First(size_t count) {
    RowMask mask;
    std::fill_n(mask.words.begin(), count / 64, ~uint64_t{0});
    if (count % 64 != 0) mask.words[count / 64] = (uint64_t{1} << (count % 64)) - 1;
    return mask;
  }

  bool Test(size_t row) const { return (words[row / 64] >> (row % 64) & 1) != 0; }
  void Set(size_t row) { words[row / 64] |= uint64_t{1} << (row % 64); }
  void ClearIf(size_t row, bool clear) { words[row / 64] &= ~(static_cast<uint64_t>(clear) << (row % 64)); }
  void ClearRange(size_t begin, size_t end);
  size_t Count() const;
  bool Any() const {
    uint64_t all = 0;
    for (const uint64_t word : words) all |= word;
    return all != 0;
  }

  RowMask& operator&=(const RowMask& other) {
    for (size_t i = 0; i < kWords; ++i) words[i] &= other.words[i];
    return *this;
  }
  RowMask& operator|=(const RowMask& other) {
    for (size_t i = 0; i < kWords; ++i) words[i] |= other.words[i];
    return *this;
  }
  RowMask& operator-=(const RowMask& other) {
    for (size_t i = 0; i < kWords; ++i) words[i] &= ~other.words[i];
    return *this;
  }
  bool operator==(const RowMask&) const = default;

  std::array<uint64_t, kWords> words{};
};

// Some rows of a block, ascending: a list that the caller owns or, with no list, the first `count`.
struct Selection {
  size_t operator[](size_t index) const { return rows != nullptr ? rows[index] : index; }

  const uint16_t* rows = nullptr;
  size_t count = 0;
};

// The rows of `mask`, listed in `storage` unless they are the first rows of the block.
Selection Select(const RowMask& mask, BlockArray<uint16_t>& storage);

// Moves values that lie side by side to the positions of their rows.
template <typename T>
void MoveToRows(Selection rows, T* values) {
  if (rows.rows == nullptr) return;
  for (size_t i = rows.count; i-- > 0;) values[rows.rows[i]] = values[i];
}

// Below this many rows, reaching each row is faster than working through the whole block.
inline constexpr size_t kSparseRows = kBlockRows / 12;

}  // namespace fulmar::format
