#include "table/row_block.h"

#include <algorithm>

namespace fulmar::table {
namespace {

using format::Column;
using format::Kind;

// Rows [begin, end) of one column.
struct Range {
  Range Child(size_t child) const {
    if (column->kind == Kind::kStruct) return {&column->children[child], begin, end};
    return {&column->children[child], column->Begin(begin), column->Begin(end)};
  }
  size_t StringBytes() const { return column->kind == Kind::kBytes ? column->Begin(end) - column->Begin(begin) : 0; }

  const Column* column;
  size_t begin;
  size_t end;
};

size_t MemoryBytes(Range range) {
  const size_t row_bytes = sizeof(int64_t) + (range.column->nulls.empty() ? 0 : 1);
  size_t total = (range.end - range.begin) * row_bytes + range.StringBytes();
  for (size_t child = 0; child < range.column->children.size(); ++child) total += MemoryBytes(range.Child(child));
  return total;
}

void Reserve(const std::vector<Range>& ranges, Column& target) {
  size_t rows = 0;
  size_t bytes = 0;
  bool has_nulls = false;
  for (const Range& range : ranges) {
    rows += range.end - range.begin;
    bytes += range.StringBytes();
    has_nulls |= !range.column->nulls.empty();
  }
  target.values.reserve(rows);
  target.bytes.reserve(bytes);
  if (has_nulls) target.nulls.reserve(rows);

  std::vector<Range> children(target.children.empty() ? 0 : ranges.size());
  for (size_t child = 0; child < target.children.size(); ++child) {
    std::ranges::transform(ranges, children.begin(), [&](const Range& range) { return range.Child(child); });
    Reserve(children, target.children[child]);
  }
}

// The first row in (begin, end) whose value differs from that of row `begin`, or `end`.
size_t EndOfRun(const Column& column, size_t begin, size_t end) {
  const auto first_not = [&](auto equals_first) {
    size_t row = begin + 1;
    while (row < end && equals_first(row)) ++row;
    return row;
  };
  if (column.IsNull(begin)) return first_not([&](size_t row) { return column.IsNull(row); });
  if (column.kind == Kind::kBytes) {
    return first_not([&](size_t row) { return !column.IsNull(row) && column.Bytes(row) == column.Bytes(begin); });
  }
  const int64_t key = column.NumberKey(begin);
  return first_not([&](size_t row) { return !column.IsNull(row) && column.NumberKey(row) == key; });
}

// Each level is searched only within a run of the level above it, so that no row is compared twice.
void Split(const RowSlice& slice, size_t level, std::vector<RowSlice>& slices) {
  if (level == slice.block->partition.size()) {
    slices.push_back(slice);
    return;
  }
  for (size_t begin = slice.begin; begin < slice.end;) {
    const size_t end = EndOfRun(slice.block->partition[level], begin, slice.end);
    Split({slice.block, begin, end}, level + 1, slices);
    begin = end;
  }
}

}  // namespace

size_t RowSlice::Bytes() const {
  size_t total = 0;
  for (const Column& column : block->columns) total += MemoryBytes({&column, begin, end});
  return total;
}

Partition RowSlice::PartitionOfFirstRow() const {
  Partition partition;
  for (const Column& level : block->partition) {
    partition.push_back(level.IsNull(begin) ? std::nullopt : std::optional(level.KeyAt(begin)));
  }
  return partition;
}

std::vector<RowSlice> SplitAtPartitionChanges(RowBlock block) {
  std::vector<RowSlice> slices;
  const size_t rows = block.Rows();
  if (rows > 0) Split({std::make_shared<const RowBlock>(std::move(block)), 0, rows}, 0, slices);
  return slices;
}

std::vector<Column> Concatenate(std::vector<RowSlice> slices) {
  std::vector<Column> columns;
  std::vector<Range> ranges(slices.size());
  for (size_t index = 0; index < slices.front().block->columns.size(); ++index) {
    std::ranges::transform(slices, ranges.begin(), [&](const RowSlice& slice) {
      return Range{&slice.block->columns[index], slice.begin, slice.end};
    });
    Reserve(ranges, columns.emplace_back(ranges.front().column->EmptyCopy()));
  }
  for (RowSlice& slice : slices) {
    for (size_t index = 0; index < columns.size(); ++index) {
      columns[index].Append(slice.block->columns[index], slice.begin, slice.end);
    }
    slice.block.reset();
  }
  return columns;
}

}  // namespace fulmar::table
