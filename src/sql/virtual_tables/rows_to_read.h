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

// About how many rows a scan would read after pruning tablets, and searching their sort key. It borrows the table.
class RowsToRead {
 public:
  // It only prunes. No two conditions are on one column.
  RowsToRead(const catalog::TableSnapshot& table, std::vector<catalog::Condition> conditions);

  uint64_t Rows() const { return stored_rows_ + buffered_rows_; }
  // Whether Search could lower that.
  bool IsUpperBound() const { return !unsearched_.empty(); }
  // It opens a few tablets at most.
  void Search();

 private:
  const format::ValueSet* Wanted(format::ColumnId column) const;

  const catalog::TableSnapshot& table_;
  std::vector<catalog::Condition> conditions_;
  std::vector<catalog::TabletPosition> unsearched_;
  uint64_t stored_rows_ = 0;
  uint64_t buffered_rows_ = 0;
};

}  // namespace fulmar::sql::virtual_tables
