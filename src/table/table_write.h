#pragma once

#include <memory>
#include <string>
#include <vector>

#include "catalog/commit.h"
#include "catalog/snapshot.h"
#include "table/log_record.h"
#include "table/old_rows.h"
#include "table/row_moves.h"

namespace fulmar::table {

struct MarkUpdate {
  catalog::Mark mark;
  std::string expected;
};

// What one transaction asks of one table's rows when it commits.
struct TableWrite {
  size_t Rows() const { return rows.empty() ? 0 : rows.front().Rows(); }
  size_t MemoryBytes() const;

  // What `rows` were made for.
  std::shared_ptr<const catalog::TableDefinition> definition;
  // If so, the rows are merged into whatever the table holds, and there are no deletions. If not, the write is an
  // outcome that was worked out on a snapshot: the deleted rows must still be live, and the rows' keys free after them.
  bool is_blind = true;
  std::vector<catalog::RowsDeleted> deletions;
  std::vector<format::Column> rows;
  std::vector<MarkUpdate> marks;
  // They only save time, and are for a blind write.
  std::vector<ForesightAt> foresights;
};

struct AppliedWrite {
  catalog::Snapshot::Table table;
  // As Follow gives them.
  std::vector<catalog::RowsDeleted> deletions;
};

// Applies a write, marks apart, to the latest state of its table, which is null once dropped. Adds all of it to a log
// record, if it is given one. Throws sqlstate::kConflict, or what Upsert does.
AppliedWrite ApplyWrite(const catalog::Snapshot::Table& latest, TableWrite write, const MoveHistory& moves,
                        std::string* record);

}  // namespace fulmar::table
