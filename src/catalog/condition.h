#pragma once

#include <cstdint>

#include "format/value_set.h"

namespace fulmar::catalog {

// Every row that a query wants has one of these values in this column, or in this partition level.
struct Condition {
  enum class Subject : uint8_t { kColumn, kPartitionLevel };

  Subject subject = Subject::kColumn;
  // A ColumnId, or the number of the partition level.
  uint32_t index = 0;
  format::ValueSet values;
};

// A tablet's place in one snapshot's commit order.
using TabletPosition = uint32_t;

}  // namespace fulmar::catalog
