#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "format/block.h"
#include "format/container.h"
#include "format/integer_set.h"

namespace fulmar::format {

// Keeps the rows of a block's mask that pass a test. It refers to the sequence or column that made it.
using BlockFilter = std::function<void(size_t block, RowMask& mask)>;

// Encoded int64 values, read in place. Every column is built from these: its values, the bits of its doubles, its
// dictionary codes or its lengths. Immutable and thread-safe. Any call may find a damaged page, and throw.
//
// The defaults work through Decode; an encoding overrides what it can do on its encoded form. Each `out` is a
// BlockArray's, and what lies in it past the requested values may be overwritten.
class Sequence {
 public:
  // Reads what WriteSequence wrote. The container must outlive the sequence.
  static std::unique_ptr<Sequence> Open(FooterCursor& footer, size_t size);

  explicit Sequence(size_t size) : size_(size) {}
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  virtual ~Sequence() = default;

  size_t Size() const { return size_; }
  size_t BlockSize(size_t block) const { return RowsInBlock(size_, block); }

  // Takes time that doesn't grow with the sequence, and decodes no block.
  virtual int64_t At(size_t index) const = 0;
  // Starts to load what At will read, so that the cache misses of scattered rows overlap.
  virtual void Prefetch(size_t /*index*/) const {}
  virtual void Decode(size_t block, int64_t* out) const = 0;
  // The low 32 bits of each value's distance from `origin`.
  virtual void DecodeNarrow(size_t block, int64_t origin, uint32_t* out) const;
  // The selected values, side by side.
  virtual void Gather(size_t block, Selection rows, int64_t* out) const;
  // Up to kBlockRows consecutive values, which may lie in two blocks.
  void Read(size_t first, size_t count, int64_t* out) const;

  virtual Int128 Sum(size_t block, const RowMask& mask) const;
  virtual BlockFilter Filter(const IntegerSet& values) const;
  // For a sequence of the bits of doubles, and a set of RealKeys.
  virtual BlockFilter FilterReals(const IntegerSet& keys) const;

  // Dictionary and scaled encodings stand for each value by a smaller number, in the same order. The others are their
  // own codes.
  virtual const Sequence& Codes() const { return *this; }
  virtual int64_t ValueOfCode(int64_t code) const { return code; }
  // The code of a value that occurs.
  virtual int64_t CodeOfValue(int64_t value) const { return value; }

 protected:
  // Gathers by decoding the whole block.
  void DecodeAndPick(size_t block, Selection rows, int64_t* out) const;
  // Filters by decoding the block or, when the mask is sparse, its rows.
  void KeepDecoded(size_t block, const IntegerSet& values, bool reals, RowMask& mask) const;

 private:
  size_t size_;
};

}  // namespace fulmar::format
