#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "catalog/table_snapshot.h"

namespace fulmar::sql::virtual_tables {

// Makes up for what the catalog lacks about the files of an external table. It borrows the table, which may be any.
class TabletFacts {
 public:
  explicit TabletFacts(const catalog::TableSnapshot& table);

  // With the dead ones. For a file of text, a guess that is above zero.
  uint64_t Rows(catalog::TabletPosition tablet) const;
  // The partition level that stands in for the zones of a column which the files don't hold.
  std::optional<size_t> LevelOf(format::ColumnId column) const;

 private:
  const catalog::TableSnapshot& table_;
  bool is_text_ = false;
  std::vector<size_t> partition_columns_;
};

// About how many rows a scan would read after pruning tablets, and searching their sort key. It opens a few tablets at
// most. No two conditions are on one column.
uint64_t RowsToRead(const catalog::TableSnapshot& table, std::vector<catalog::Condition> conditions);

}  // namespace fulmar::sql::virtual_tables
