#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "format/block.h"

namespace fulmar::catalog {

// A bitmap of rows. Immutable and thread-safe. Copies share their pages, and so do sets built from one another, which
// makes the cost of a change follow the number of rows that it touches.
class RowSet {
 public:
  class Builder;

  size_t Count() const { return count_; }
  // One past its last row.
  size_t End() const;
  bool Contains(size_t row) const {
    const format::RowMask* block = Block(row / format::kBlockRows);
    return block != nullptr && block->Test(row % format::kBlockRows);
  }
  // Null when the block has none of the rows, though it may be empty too.
  const format::RowMask* Block(size_t block) const {
    const size_t page = block / kPageBlocks;
    return page < pages_.size() && pages_[page] ? &(*pages_[page])[block % kPageBlocks] : nullptr;
  }

  RowSet Without(const RowSet& other) const;

  // Calls visit(row), ascending, for each row that `except` lacks.
  template <typename Visit>
  void ForEach(Visit visit, const RowSet& except) const;
  template <typename Visit>
  void ForEach(Visit visit) const {
    ForEach(visit, RowSet());
  }

  std::string Encode() const;
  // Throws sqlstate::kCorruptData unless Encode could have given the bytes.
  static RowSet Decode(std::string_view bytes);

 private:
  static constexpr size_t kPageBlocks = 4;
  static constexpr size_t kPageRows = kPageBlocks * format::kBlockRows;
  using Page = std::array<format::RowMask, kPageBlocks>;

  std::vector<std::shared_ptr<const Page>> pages_;
  size_t count_ = 0;
};

// Adds rows to a set. Not thread-safe.
class RowSet::Builder {
 public:
  explicit Builder(RowSet base = {}) : set_(std::move(base)) {}
  Builder(Builder&&) = default;
  Builder& operator=(Builder&&) = default;

  // Both return how many of the rows are new.
  size_t Add(size_t row);
  size_t Add(const RowSet& rows);
  void AddRange(format::RowRange rows);

  RowSet Build() && { return std::move(set_); }

 private:
  void AddToBlock(size_t block, format::RowMask rows);
  Page& OwnPage(size_t page);

  RowSet set_;
  // The pages that no other set has; null for the others.
  std::vector<Page*> own_pages_;
};

template <typename Visit>
void RowSet::ForEach(Visit visit, const RowSet& except) const {
  for (size_t page = 0; page < pages_.size(); ++page) {
    if (!pages_[page] || (page < except.pages_.size() && pages_[page] == except.pages_[page])) continue;
    for (size_t block = page * kPageBlocks; block < (page + 1) * kPageBlocks; ++block) {
      format::RowMask rows = *Block(block);
      if (const format::RowMask* excepted = except.Block(block)) rows -= *excepted;
      if (!rows.Any()) continue;
      for (size_t word = 0; word < format::RowMask::kWords; ++word) {
        for (uint64_t bits = rows.words[word]; bits != 0; bits &= bits - 1) {
          visit(block * format::kBlockRows + word * 64 + std::countr_zero(bits));
        }
      }
    }
  }
}

}  // namespace fulmar::catalog
