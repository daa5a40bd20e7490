#pragma once

#include <cstdint>
#include <vector>

#include "format/column_reader.h"

namespace fulmar::engine {

// Tells the rows of one column of a tablet that bring a value for the first time, by its dictionary's codes or its
// small range, so that no value is decoded. Not thread-safe. The column must outlive it.
class FirstRows {
 public:
  explicit FirstRows(const format::ColumnReader& column);

  // Removes rows whose value an earlier call or row has kept. It may leave some, and does if the values are many.
  void Keep(size_t block, format::RowMask& rows);
  // Whether every value of the column has been kept, so that its other rows need not be read.
  bool IsComplete() const { return !is_new_.empty() && new_codes_ == 0 && !is_null_new_; }

 private:
  const format::ColumnReader& column_;
  int64_t least_code_ = 0;
  // For each code from the least on, and one more for those that only damage could bring. Empty if there are too many.
  std::vector<uint8_t> is_new_;
  size_t new_codes_ = 0;
  bool is_null_new_;
};

}  // namespace fulmar::engine
