#pragma once

#include <algorithm>
#include <cstdint>

#include "format/column.h"

namespace fulmar::format {

enum class IndexMethod : uint8_t { kInverted = 0, kBloom = 1 };

// Asks for an index on the part of a column that `path` leads to: on its values, or on each field and element in it.
struct IndexSpec {
  bool Covers(const ColumnPath& leaf) const { return std::ranges::mismatch(path, leaf).in1 == path.end(); }
  bool operator==(const IndexSpec&) const = default;

  IndexMethod method = IndexMethod::kInverted;
  ColumnPath path;
};

}  // namespace fulmar::format
