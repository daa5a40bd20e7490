#pragma once

#include <cstddef>
#include <vector>

#include "catalog/table_definition.h"
#include "sql/served_insert/cell.h"
#include "sql/served_insert/computation.h"

namespace fulmar::sql {

struct InsertPlan final : CachedPlan {
  struct TargetColumn {
    format::Column empty;
    bool is_required = false;
    // One for each row of VALUES, or else one for all rows.
    std::vector<Cell> cells;
  };

  bool IsServed() const { return !columns.empty(); }

  catalog::TableId table = 0;
  std::vector<TargetColumn> columns;  // In the table's order. None for a statement that is not served.
  size_t row_count = 0;               // 0 if it is the length of the unnested lists.
  // The partition keys that could fail for some row. Their inputs are positions of columns.
  std::vector<Computation> partition_keys;
};

// Throws if the statement is wrong, or of a shape that is not served. The context has an open transaction.
InsertPlan PlanServedInsert(const Operands& operands);

}  // namespace fulmar::sql
