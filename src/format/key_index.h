#pragma once

#include <array>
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

  // Adds each row of some columns, numbered from `first`. It takes the place of an earlier row for which
  // have_one_key(row, earlier) holds. Fetching the slots ahead makes this several times as fast.
  template <typename HaveOneKey>
  void PutAll(std::span<const Column* const> key, uint32_t first, HaveOneKey have_one_key) {
    constexpr uint32_t kAhead = 16;
    std::array<uint64_t, kAhead> hashes{};
    const auto rows = static_cast<uint32_t>(key.front()->Rows());
    for (uint32_t next = 0; next < rows + kAhead; ++next) {
      uint64_t& hash = hashes[next % kAhead];
      const uint32_t row = first + next - kAhead;
      if (next >= kAhead) Put(hash, row, [&](uint32_t other) { return have_one_key(row, other); });
      if (next >= rows) continue;
      hash = KeyRow{key, next}.Hash();
      Prefetch(hash);
      __builtin_prefetch(&bloom_words_[bloom::WordOf(hash, bloom_words_.size())]);
    }
  }

  template <typename IsKey>
  std::optional<uint32_t> Find(uint64_t hash, IsKey is_key) const {
    const uint32_t slot = slots_[SlotOf(hash, is_key)];
    return slot == 0 ? std::nullopt : std::optional((slot & row_mask_) - 1);
  }

  // Most searches find nothing, which this filter shows at less cost.
  std::span<const uint64_t> BloomWords() const { return bloom_words_; }
  void Prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[HomeOf(hash)]); }

 private:
  // A slot holds its row plus one, under as many bits of the hash as that leaves. Zero is a free slot.
  uint32_t TagOf(uint64_t hash) const { return static_cast<uint32_t>(hash) & ~row_mask_; }
  size_t HomeOf(uint64_t hash) const { return (hash >> 32) * slots_.size() >> 32; }

  template <typename IsKey>
  void Put(uint64_t hash, uint32_t row, IsKey is_key) {
    bloom_words_[bloom::WordOf(hash, bloom_words_.size())] |= bloom::BitsOf(hash);
    slots_[SlotOf(hash, is_key)] = TagOf(hash) | (row + 1);
  }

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
