#pragma once

#include <optional>

#include "format/bit_packing.h"
#include "format/sequence.h"

namespace fulmar::format {

// Frame of reference: each block holds its values' distances from its least one, in as few bits as the greatest needs.
// Distances of over 32 bits are packed as their lower halves, then their upper ones. Where it takes little room,
// the sum of each block's distances follows the last block, so that a whole block is summed without being read.
//
//   values 1003 1000 1007  ->  base 1000, width 3, numbers 3 0 7
class PackedSequence final : public Sequence {
 public:
  struct Frame {
    int64_t base = 0;
    // In units of kLanes words.
    uint32_t offset = 0;
    uint32_t width = 0;
  };

  PackedSequence(FooterCursor& footer, size_t size);

  int64_t At(size_t index) const override;
  void Prefetch(size_t index) const override;
  void Decode(size_t block, int64_t* out) const override;
  void DecodeNarrow(size_t block, int64_t origin, uint32_t* out) const override;
  void Gather(size_t block, Selection rows, int64_t* out) const override;
  Int128 Sum(size_t block, const RowMask& mask) const override;
  BlockFilter Filter(const IntegerSet& values) const override;

  const Frame& FrameOf(size_t block) const { return frames_[block]; }
  // The wrapped sum of values [first, last], which lie in one block.
  uint64_t SumBetween(size_t first, size_t last) const;

 private:
  // A half that is absent has width zero.
  struct Halves {
    uint64_t At(size_t row) const {
      return (lower.width == 0 ? 0 : lower.At(row)) | (upper.width == 0 ? 0 : uint64_t{upper.At(row)} << 32);
    }

    int64_t base = 0;
    PackedBits lower;
    PackedBits upper;
  };

  Halves Block(size_t block) const;
  void Keep(size_t block, const IntegerSet& values, RowMask& mask) const;

  std::span<const Frame> frames_;
  StoredArray<uint32_t> words_;
  // Where among the words the blocks' sums begin, if it has them.
  std::optional<size_t> sums_;
};

}  // namespace fulmar::format
