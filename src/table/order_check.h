#pragma once

#include <vector>

#include "catalog/table_definition.h"
#include "table/row_block.h"

namespace fulmar::table {

// Checks that rows are in their table's order: by partition and then by sort key, ascending, with NULLs last. Rows
// that are not get an Error with sqlstate::kOutOfOrder. Thread-safe.
class OrderCheck {
 public:
  explicit OrderCheck(const catalog::TableDefinition& table);

  // For the rows of one slice, which are all of one partition.
  void Within(const RowSlice& slice) const;
  // For the last row of one slice and the first of the next.
  void Between(const RowSlice& before, const RowSlice& after) const;

 private:
  // The positions of the sort key's columns.
  std::vector<size_t> sort_key_;
};

}  // namespace fulmar::table
