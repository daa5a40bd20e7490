#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "catalog/commit.h"
#include "table/rewrite.h"

namespace fulmar::table {

Error RowConflict(const catalog::TableSnapshot& table);

// Where one flush or compaction took its rows. Immutable.
class RowMoves {
 public:
  RowMoves(const catalog::TableSnapshot& table, std::span<const catalog::TabletPosition> sources, Rewritten rewritten);

  catalog::TableId Table() const { return table_; }
  size_t MemoryBytes() const;

  // A row that was not among the sources keeps its address. Nothing for one that was dead.
  std::optional<catalog::RowAddress> Follow(catalog::RowAddress row) const;

 private:
  struct Source {
    catalog::RowAddress origin;
    std::vector<uint32_t> places;
  };
  struct Destination {
    uint32_t first_place = 0;
    catalog::TabletId tablet = 0;
  };

  catalog::TableId table_;
  // Both ascend.
  std::vector<Source> sources_;
  std::vector<Destination> destinations_;
};

// The latest moves, so that a transaction can delete rows that have moved since its snapshot. Not thread-safe.
class MoveHistory {
 public:
  explicit MoveHistory(size_t most_bytes) : most_bytes_(most_bytes) {}

  void Add(RowMoves moves);

  // The same rows, by their addresses in `table`. Throws sqlstate::kConflict if one was dead when it would have
  // moved, or moved too long ago.
  std::vector<catalog::RowsDeleted> Follow(const catalog::TableSnapshot& table,
                                           std::span<const catalog::RowsDeleted> deletions) const;

 private:
  size_t most_bytes_;
  size_t bytes_ = 0;
  std::deque<RowMoves> moves_;
};

// Gathers single rows of one table into deletions. Not thread-safe.
class DeletionBuilder {
 public:
  explicit DeletionBuilder(catalog::TableId table) : table_(table) {}

  // The row is in a stored tablet.
  void Add(catalog::RowAddress row) { rows_[row.tablet].Add(row.row); }
  std::vector<catalog::RowsDeleted> Build() &&;

 private:
  catalog::TableId table_;
  std::map<catalog::TabletId, catalog::RowSet::Builder> rows_;
};

}  // namespace fulmar::table
