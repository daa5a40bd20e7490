#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "format/block.h"

namespace fulmar::format {

// Finds the row of a key among ascending, distinct integers that lie close together, with one load: it is a bitmap of
// the keys, each word of which also counts those before it. Thread-safe once it is filled.
class RankIndex {
 public:
  static constexpr uint64_t kKeysPerByte = 4;

  RankIndex() = default;
  explicit RankIndex(Interval keys) : lowest_(keys.low), words_(Distance(keys.low, keys.high) / kWordKeys + 1) {}

  // Keys come in order, and each gets the next row.
  void Add(int64_t key) {
    Word& word = words_[Distance(lowest_, key) / kWordKeys];
    if (word.keys == 0) word.first_row = rows_;
    word.keys |= BitOf(key);
    ++rows_;
  }

  // Both take a key within the interval.
  void Prefetch(int64_t key) const { __builtin_prefetch(&words_[Distance(lowest_, key) / kWordKeys]); }
  std::optional<uint32_t> Find(int64_t key) const {
    const Word word = words_[Distance(lowest_, key) / kWordKeys];
    if ((word.keys & BitOf(key)) == 0) return std::nullopt;
    return word.first_row + std::popcount(word.keys & (BitOf(key) - 1));
  }

 private:
  static constexpr uint64_t kWordKeys = 32;
  struct Word {
    uint32_t first_row = 0;
    uint32_t keys = 0;
  };

  uint32_t BitOf(int64_t key) const { return uint32_t{1} << (Distance(lowest_, key) % kWordKeys); }

  int64_t lowest_ = 0;
  uint32_t rows_ = 0;
  std::vector<Word> words_;
};

}  // namespace fulmar::format
