#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "table/row_block.h"

namespace fulmar::table::testing {

inline format::Column Integers(const std::vector<std::optional<int64_t>>& values) {
  format::Column column{.kind = format::Kind::kInteger};
  for (const auto& value : values) {
    column.values.push_back(value.value_or(0));
    if (!value) column.nulls.resize(column.Rows() - 1);
    if (!value || !column.nulls.empty()) column.nulls.push_back(value ? 0 : 1);
  }
  return column;
}

inline format::Column Texts(const std::vector<std::string>& values) {
  format::Column column{.kind = format::Kind::kBytes};
  for (const std::string& value : values) {
    column.bytes += value;
    column.values.push_back(static_cast<int64_t>(column.bytes.size()));
  }
  return column;
}

// One column, which counts from `first`.
inline RowBlock Counting(int64_t first, int64_t rows) {
  RowBlock block{.columns = {format::Column{}}};
  for (int64_t row = 0; row < rows; ++row) block.columns[0].values.push_back(first + row);
  return block;
}

}  // namespace fulmar::table::testing
