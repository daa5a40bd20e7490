#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fulmar::format {

// How values are held, whatever their SQL type. docs/tablet-format.md maps one to the other.
enum class Kind : uint8_t {
  kInteger = 0,  // int64, ordered as the SQL values are
  kReal = 1,     // a double
  kBytes = 2,    // a byte string
  kList = 3,     // one child, which holds the elements of all rows
  kStruct = 4,   // one child for each field, each as long as the parent
};

// A column's values in memory, not yet encoded. Not thread-safe.
struct Column {
  size_t Rows() const { return values.size(); }
  bool IsNull(size_t row) const { return !nulls.empty() && nulls[row] != 0; }
  // Where a row's bytes or elements begin.
  size_t Begin(size_t row) const { return row == 0 ? 0 : static_cast<size_t>(values[row - 1]); }
  std::string_view Bytes(size_t row) const {
    return {bytes.data() + Begin(row), static_cast<size_t>(values[row]) - Begin(row)};
  }

  // Appends rows [begin, end) of a column of the same shape.
  void Append(const Column& source, size_t begin, size_t end);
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

}  // namespace fulmar::format
