#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/groups/text.h"
#include "engine/join/join_index.h"

namespace fulmar::engine {

// Makes integers of one key of a join whose values are texts. The number of a text is one of the rows of the build side
// that have it. Immutable and thread-safe. It borrows what the texts point to.
class TextIndex {
 public:
  // The most that it and its input take.
  static constexpr size_t kBytesPerRow = 3 * sizeof(Text) + 5 * sizeof(uint32_t);

  TextIndex(std::vector<Text> texts, const ForRanges& for_ranges);

  std::span<const Text> Texts() const { return texts_; }
  // Of each row.
  std::span<const uint32_t> Numbers() const { return numbers_.Span(); }
  // For up to a block of texts. One that no row has gets the number of rows.
  void Find(std::span<const Text> texts, uint32_t* numbers) const;

 private:
  std::vector<Text> texts_;
  TaggedSlots slots_;
  Buffer<uint32_t> numbers_;
};

}  // namespace fulmar::engine
