#pragma once

#include <span>
#include <vector>

#include "catalog/commit.h"
#include "catalog/snapshot.h"
#include "table/row_moves.h"

// What a transaction has done to a table, found by comparing its own snapshot with the one that it began on.
namespace fulmar::table {

struct NetEffect {
  // `base` is null for a table that the transaction made.
  NetEffect(const catalog::TableSnapshot* base, const catalog::TableSnapshot& own);

  std::vector<catalog::RowsDeleted> old_rows_deleted;
  // In the tablets that it added.
  std::vector<catalog::RowsDeleted> new_rows_deleted;
};

// The segments that have the buffer's rows from `first_own_row` on.
std::vector<catalog::TabletPosition> OwnSegments(const catalog::TableSnapshot& own, uint64_t first_own_row);

// Of segments that have the table's present columns. No columns when there are no segments.
std::vector<format::Column> LiveRows(const catalog::TableSnapshot& own,
                                     std::span<const catalog::TabletPosition> segments);

// For a transaction whose new rows are all in tablets: its deletions of old rows, by their addresses in `latest`.
// Throws sqlstate::kConflict if one of those rows is dead there, or one of its new keys is taken.
std::vector<catalog::RowsDeleted> RebaseEffect(const NetEffect& effect, const catalog::TableSnapshot& base,
                                               const catalog::TableSnapshot& own,
                                               const catalog::Snapshot::Table& latest, const MoveHistory& moves);

}  // namespace fulmar::table
