#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "format/block.h"
#include "format/container.h"

namespace fulmar::format {

// Ascending positions within blocks, numbered through the whole sequence, with a skip entry for each block.
class BlockMarks {
 public:
  class Builder {
   public:
    void Add(size_t position) { positions_.push_back(static_cast<uint16_t>(position)); }
    void EndBlock() { skips_.push_back(static_cast<uint32_t>(positions_.size())); }
    void Write(ContainerWriter& writer) const {
      writer.Array<uint32_t>(skips_);
      writer.Array<uint16_t>(positions_);
    }

   private:
    std::vector<uint32_t> skips_{0};
    std::vector<uint16_t> positions_;
  };

  BlockMarks(FooterCursor& footer, size_t rows)
      : skips_(footer.WholeArray<uint32_t>(BlockCount(rows) + 1)), positions_(footer.Array<uint16_t>()) {}

  size_t Count() const { return skips_.back(); }
  // The number of the block's first mark.
  size_t First(size_t block) const { return skips_[block]; }
  std::span<const uint16_t> In(size_t block) const {
    return positions_.Slice(skips_[block], skips_[block + 1] - skips_[block]);
  }

 private:
  std::span<const uint32_t> skips_;
  StoredArray<uint16_t> positions_;
};

}  // namespace fulmar::format
