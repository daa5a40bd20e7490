#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "format/bloom_filter.h"
#include "format/column.h"
#include "format/hash.h"

namespace fulmar::format {

// The columns of a primary key, which are neither nested nor ever NULL.
using KeyColumns = std::vector<const Column*>;

// One key among the rows of such columns.
struct KeyRow {
  // For a key of one column, both are the hash that Bloom filters use.
  uint64_t FirstHash() const { return PartHash(0); }
  uint64_t Hash() const {
    uint64_t hash = FirstHash();
    for (size_t part = 1; part < columns.size(); ++part)
      hash = HashInteger(static_cast<int64_t>(hash)) ^ PartHash(part);
    return hash;
  }
  uint64_t PartHash(size_t part) const {
    const Column& column = *columns[part];
    return column.kind == Kind::kBytes ? HashBytes(column.Bytes(row)) : HashInteger(column.NumberKey(row));
  }

  bool operator==(const KeyRow& other) const {
    for (size_t part = 0; part < columns.size(); ++part) {
      if (std::is_neq(Compare(*columns[part], row, *other.columns[part], other.row))) return false;
    }
    return true;
  }

  std::span<const Column* const> columns;
  size_t row = 0;
};

// Finds a row by the hash of its key. The caller holds the keys, and says through is_key(row) whether a row has the
// one that is sought. Thread-safe once it is filled.
class KeyIndex {
 public:
  static constexpr size_t kBytesPerRow = 10;

  KeyIndex() = default;
  // With room for the rows below `rows`.
  explicit KeyIndex(size_t rows)
      : row_mask_(static_cast<uint32_t>(std::bit_ceil(rows + 1) - 1)),
        slots_(2 * rows + 1),
        bloom_words_(bloom::WordCount(rows)) {}

  // Makes `row` the one that has its key, and returns the one that had it before.
  template <typename IsKey>
  std::optional<uint32_t> Put(uint64_t hash, uint32_t row, IsKey is_key) {
    bloom_words_[bloom::WordOf(hash, bloom_words_.size())] |= bloom::BitsOf(hash);
    uint32_t& slot = slots_[SlotOf(hash, is_key)];
    const std::optional<uint32_t> earlier = RowIn(slot);
    slot = TagOf(hash) | (row + 1);
    return earlier;
  }

  template <typename IsKey>
  std::optional<uint32_t> Find(uint64_t hash, IsKey is_key) const {
    return RowIn(slots_[SlotOf(hash, is_key)]);
  }

  // Most searches find nothing, which this filter shows at less cost.
  std::span<const uint64_t> BloomWords() const { return bloom_words_; }
  void Prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[HomeOf(hash)]); }

 private:
  // A slot holds its row plus one, under as many bits of the hash as that leaves. Zero is a free slot.
  uint32_t TagOf(uint64_t hash) const { return static_cast<uint32_t>(hash) & ~row_mask_; }
  std::optional<uint32_t> RowIn(uint32_t slot) const {
    return slot == 0 ? std::nullopt : std::optional((slot & row_mask_) - 1);
  }
  size_t HomeOf(uint64_t hash) const { return (hash >> 32) * slots_.size() >> 32; }

  template <typename IsKey>
  size_t SlotOf(uint64_t hash, IsKey is_key) const {
    for (size_t index = HomeOf(hash);; index = index + 1 == slots_.size() ? 0 : index + 1) {
      const uint32_t slot = slots_[index];
      if (slot == 0 || ((slot & ~row_mask_) == TagOf(hash) && is_key((slot & row_mask_) - 1))) return index;
    }
  }

  uint32_t row_mask_ = 0;
  std::vector<uint32_t> slots_;
  std::vector<uint64_t> bloom_words_;
};

}  // namespace fulmar::format
