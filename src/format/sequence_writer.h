#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/block.h"
#include "format/container.h"
#include "format/encoding.h"

namespace fulmar::format {

// Which encodings a sequence may take.
struct Choice {
  // The choice for a sequence inside `outer`. Ruling each encoding out below itself keeps cascades short.
  Choice Inside(Encoding outer) const { return {.excluded = excluded | 1U << static_cast<unsigned>(outer)}; }
  bool Allows(Encoding encoding) const { return (excluded >> static_cast<unsigned>(encoding) & 1) == 0; }

  std::optional<Encoding> forced;
  unsigned excluded = 0;
};

// What a first pass finds in a sequence. The values must outlive it.
struct Profile {
  explicit Profile(std::span<const int64_t> sequence);

  std::span<const int64_t> Block(size_t block) const {
    return values.subspan(block * kBlockRows, RowsInBlock(values.size(), block));
  }

  std::span<const int64_t> values;
  Interval range;
  std::vector<Interval> block_ranges;
  // The bits that the values, and the steps between them, take when packed block by block.
  double value_bits = 0;
  double step_bits = 0;
  size_t runs = 0;
  // Set by callers that have an estimate; a dictionary is considered only then.
  std::optional<uint64_t> distinct;
};

// Writes the values in the encoding of the least cost, for Sequence::Open. Returns its description.
std::string WriteSequence(const Profile& profile, Choice choice, ContainerWriter& writer);

// The same for the bits of doubles.
std::string WriteReals(const Profile& profile, Choice choice, ContainerWriter& writer);

}  // namespace fulmar::format
