#pragma once

#include <bit>
#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/value_set.h"

namespace fulmar::format {

// How values are held, whatever their SQL type. docs/tablet-format.md maps one to the other.
enum class Kind : uint8_t {
  kInteger = 0,  // int64, ordered as the SQL values are
  kReal = 1,     // a double
  kBytes = 2,    // a byte string
  kList = 3,     // one child, which holds the elements of all rows
  kStruct = 4,   // one child for each field, each as long as the parent
};

// Leads from a column to one that is nested in it, by the number of a child at each step.
using ColumnPath = std::vector<uint32_t>;

// A column's values in memory, not yet encoded. Not thread-safe.
struct Column {
  size_t Rows() const { return values.size(); }
  bool IsNull(size_t row) const { return !nulls.empty() && nulls[row] != 0; }
  // Where a row's bytes or elements begin.
  size_t Begin(size_t row) const { return row == 0 ? 0 : static_cast<size_t>(values[row - 1]); }
  std::string_view Bytes(size_t row) const {
    return {bytes.data() + Begin(row), static_cast<size_t>(values[row]) - Begin(row)};
  }

  // The Key of an integer or a real.
  int64_t NumberKey(size_t row) const {
    return kind == Kind::kReal ? RealKey(std::bit_cast<double>(values[row])) : values[row];
  }
  // Of a value that is not NULL, a list or a struct.
  Key KeyAt(size_t row) const { return kind == Kind::kBytes ? Key(std::string(Bytes(row))) : Key(NumberKey(row)); }

  // Appends rows [begin, end) of a column of the same shape.
  void Append(const Column& source, size_t begin, size_t end);
  // Appends the listed rows of a column of the same shape, in that order.
  void Append(const Column& source, std::span<const uint32_t> rows);
  // A column of the same shape with no rows.
  Column EmptyCopy() const;
  size_t MemoryBytes() const;

  bool operator==(const Column&) const = default;

  Kind kind = Kind::kInteger;
  // One for each row. kInteger: the value. kReal: the double's bits. kBytes and kList: the count of bytes or elements
  // in this row and all before it, to which a NULL row adds none. kStruct: zero.
  std::vector<int64_t> values;
  // One for each row, 1 where it is NULL; or empty when no row is.
  std::vector<uint8_t> nulls;
  std::string bytes;
  std::vector<Column> children;
};

// For rows that are held as several columns.
size_t MemoryBytes(std::span<const Column> columns);
// `target` has the same shapes as `source`, or no columns yet.
void AppendRows(const std::vector<Column>& source, std::vector<Column>& target);

// Compares two rows in Key order with NULLs last. The columns are of one kind, which is no list or struct.
inline std::strong_ordering Compare(const Column& left, size_t left_row, const Column& right, size_t right_row) {
  if (left.IsNull(left_row) || right.IsNull(right_row)) return left.IsNull(left_row) <=> right.IsNull(right_row);
  if (left.kind == Kind::kBytes) return left.Bytes(left_row) <=> right.Bytes(right_row);
  return left.NumberKey(left_row) <=> right.NumberKey(right_row);
}

}  // namespace fulmar::format
