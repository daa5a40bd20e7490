#pragma once

#include <cstdint>
#include <span>

#include "catalog/table_definition.h"

namespace fulmar::table {

// Which values of a column belong to one key.
struct MergeGroups {
  size_t count = 0;
  // For each written row, its key's number. Keys are numbered in the order in which they first come.
  std::span<const uint32_t> of_written;
  // The same for the rows that the table has.
  std::span<const uint32_t> of_old;
};

// One value for each key: its old one, if it has one, merged with its written ones in turn by the column's rule. Throws
// if a sum leaves its type.
format::Column MergeColumn(const catalog::ColumnDefinition& column, format::Column old, const format::Column& written,
                           const MergeGroups& groups);

}  // namespace fulmar::table
