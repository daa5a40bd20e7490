#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "catalog/commit.h"

// What the records of the write-ahead log say. They give outcomes, so replaying them finds no key and merges nothing.
namespace fulmar::table {

// What some transactions did to one table, in the order of the members.
struct TableEdit {
  catalog::TableId table = 0;
  // Few rows of each tablet, as writes by key leave.
  std::vector<catalog::RowAddress> replaced;
  std::vector<catalog::RowsDeleted> deleted;
  // The number that the first of `rows` has in the buffer.
  uint64_t first_row = 0;
  // One for each of `rows`. Both are empty when no row was added.
  std::vector<format::ColumnId> column_ids;
  std::vector<format::Column> rows;
  std::vector<catalog::Mark> marks;
};

struct LogRecord {
  // The last commit of the catalog when it was written.
  catalog::CommitNumber after_commit = 0;
  std::vector<TableEdit> edits;
};

// A record is what StartRecord gives, with any number of edits added.
std::string StartRecord(catalog::CommitNumber after_commit);
void AddEdit(const TableEdit& edit, std::string& record);
LogRecord DecodeRecord(std::string_view record);

}  // namespace fulmar::table
