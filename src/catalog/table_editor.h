#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "catalog/commit.h"
#include "catalog/table_snapshot.h"

namespace fulmar::catalog {

// Makes the snapshot that follows another when rows die and rows are buffered. Not thread-safe.
class TableEditor {
 public:
  explicit TableEditor(const TableSnapshot& base) : table_(base) {}

  // Takes places of the base.
  void Kill(std::span<const RowPlace> rows);
  // Both return how many of the rows were live, and pass over those that the base lacks.
  size_t Kill(RowAddress row);
  size_t Kill(const RowsDeleted& rows);
  // The same for a deletion that the catalog has, so that no flush needs to store it.
  void KillInCatalog(const RowsDeleted& rows);

  // Buffers one or more rows after the kills, with a column for each of the table's. Small segments are joined, but
  // never with one that begins before the row `first_joinable`.
  TableSnapshot Finish(std::vector<format::Column> rows, uint64_t first_joinable = 0) &&;
  TableSnapshot Finish() &&;

 private:
  RowSet::Builder& DeadIn(TabletPosition tablet);
  TableSnapshot::DeadInTablet& EntryOf(TabletPosition tablet);
  void ApplyKills();
  size_t FirstToJoin(uint64_t first_joinable) const;
  void JoinFrom(size_t first);

  TableSnapshot table_;
  std::unordered_map<TabletPosition, RowSet::Builder> dead_;
};

}  // namespace fulmar::catalog
