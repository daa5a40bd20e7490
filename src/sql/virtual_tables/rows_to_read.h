#pragma once

#include <cstdint>
#include <span>

#include "catalog/table_snapshot.h"

namespace fulmar::sql::virtual_tables {

// About how many rows a scan would read after pruning tablets, and searching their sort key. It opens a few tablets at
// most. No two conditions are on one column.
uint64_t RowsToRead(const catalog::TableSnapshot& table, std::span<const catalog::Condition> conditions);

}  // namespace fulmar::sql::virtual_tables
