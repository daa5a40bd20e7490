#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "format/key_index.h"
#include "format/rank_index.h"
#include "format/tablet_reader.h"

namespace fulmar::format {

// Finds rows by primary key in a tablet whose keys are unique. A tablet that is sorted by the key is searched in place.
// Any other gets a KeyIndex in memory. Immutable and thread-safe.
class KeySearch {
 public:
  // With `prefers_index`, it spends that memory on a sorted tablet too, if that makes it faster.
  KeySearch(std::shared_ptr<const TabletReader> tablet, std::span<const ColumnId> key, bool prefers_index);

  const TabletReader& Tablet() const { return *tablet_; }

  // A filter worth testing before Find, or none. Its hashes are KeyRow::Hash if HashesWholeKey, and else FirstHash.
  std::span<const uint64_t> BloomWords() const { return bloom_words_; }
  bool HashesWholeKey() const { return method_ == Method::kIndex; }

  // Both take a key whose first column lies within the tablet's bounds.
  void Prefetch(KeyRow key, uint64_t hash) const {
    if (method_ == Method::kIndex) index_.Prefetch(hash);
    if (method_ == Method::kRank) ranks_.Prefetch(key.columns.front()->values[key.row]);
  }
  std::optional<uint32_t> Find(KeyRow key, uint64_t hash) const {
    // GCC would pass optionals from several branches through memory, and stall on reading them.
    constexpr uint32_t kAbsent = ~uint32_t{0};
    const std::vector<int64_t>& values = key.columns.front()->values;
    const uint32_t row = method_ == Method::kConsecutive ? Distance(lowest_, values[key.row])
                         : method_ == Method::kRank      ? ranks_.Find(values[key.row]).value_or(kAbsent)
                                                         : Seek(key, hash).value_or(kAbsent);
    if (row == kAbsent) return std::nullopt;
    return row;
  }

 private:
  enum class Method : uint8_t { kConsecutive, kRank, kInterpolation, kBisection, kIndex };

  void BuildRanks();
  void BuildIndex();
  std::optional<uint32_t> Seek(KeyRow key, uint64_t hash) const;
  bool HasKeyAt(size_t row, KeyRow key) const;
  std::optional<uint32_t> Interpolate(int64_t key) const;
  std::optional<uint32_t> Bisect(KeyRow key) const;

  std::shared_ptr<const TabletReader> tablet_;
  std::vector<const ColumnReader*> columns_;
  Method method_ = Method::kIndex;
  int64_t lowest_ = 0;
  RankIndex ranks_;
  KeyIndex index_;
  std::span<const uint64_t> bloom_words_;
};

}  // namespace fulmar::format
