#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "format/distinct_sketch.h"
#include "format/value_set.h"

namespace fulmar::format {

// Names a column for the life of its table. Renaming keeps it, and it is never used again after a drop.
using ColumnId = uint32_t;

// Bounds on byte strings are cut to this length.
inline constexpr size_t kBoundBytes = 32;

// What the catalog keeps about one column of one tablet.
struct ColumnSummary {
  ColumnId id = 0;
  uint64_t null_count = 0;
  // False for lists and structs, and when every row is NULL.
  bool has_bounds = false;
  // Every value v has minimum <= v <= maximum. Both are exact for integers and reals. A byte string longer than
  // kBoundBytes is cut: the minimum to a prefix, the maximum to a short string above it.
  Key minimum;
  Key maximum;
  uint64_t longest_value_bytes = 0;
  DistinctSketch distinct;
  uint64_t stored_bytes = 0;
  // For people, as in "dictionary(fsst, packed)".
  std::string encoding;
  // Of a struct's fields or a list's elements, without ids. Tablets of format version 1 have none.
  std::vector<ColumnSummary> children;

  bool operator==(const ColumnSummary&) const = default;
};

struct TabletSummary {
  uint64_t rows = 0;
  uint64_t file_bytes = 0;
  std::vector<ColumnSummary> columns;

  bool operator==(const TabletSummary&) const = default;
};

}  // namespace fulmar::format
