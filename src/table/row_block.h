#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "format/column.h"
#include "format/value_set.h"

namespace fulmar::table {

// A few thousand rows on their way into tablets. All columns are of one length.
struct RowBlock {
  size_t Rows() const { return columns.front().Rows(); }

  std::vector<format::Column> columns;
  // The value of each partition level in each row. None of these is a list or a struct.
  std::vector<format::Column> partition;
};

// One value for each partition level; nothing stands for NULL.
using Partition = std::vector<std::optional<format::Key>>;

// Rows [begin, end) of a block.
struct RowSlice {
  size_t Rows() const { return end - begin; }
  // What Column::MemoryBytes would give for these rows alone.
  size_t Bytes() const;
  Partition PartitionOfFirstRow() const;

  std::shared_ptr<const RowBlock> block;
  size_t begin = 0;
  size_t end = 0;
};

// Cuts a block wherever a row's partition differs from that of the row before it.
std::vector<RowSlice> SplitAtPartitionChanges(RowBlock block);

// Joins one or more slices into whole columns, and lets go of each block as soon as it is copied.
std::vector<format::Column> Concatenate(std::vector<RowSlice> slices);

}  // namespace fulmar::table
