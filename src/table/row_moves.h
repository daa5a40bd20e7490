#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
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
  // From what Encode gave.
  explicit RowMoves(std::string_view encoded);

  catalog::TableId Table() const { return table_; }
  // Nothing if all of the rows were dead.
  std::optional<catalog::TabletId> FirstTablet() const;
  std::string Encode() const;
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

// The latest moves, so that a transaction can delete rows that have moved since its snapshot. Any thread may call Find,
// and one the others.
class MoveHistory {
 public:
  using Moves = std::shared_ptr<const RowMoves>;

  explicit MoveHistory(size_t most_bytes) : most_bytes_(most_bytes) {}

  void Add(RowMoves moves);
  // For those that another server has made. `fetch` is called if they are ever needed, and may give null.
  void AddRemote(catalog::TableId table, std::function<Moves()> fetch);
  // Null unless it has them at hand.
  Moves Find(catalog::TabletId first_tablet) const;

  // The same rows, by their addresses in `table`. Throws sqlstate::kConflict if one was dead when it would have
  // moved, or moved too long ago.
  std::vector<catalog::RowsDeleted> Follow(const catalog::TableSnapshot& table,
                                           std::span<const catalog::RowsDeleted> deletions) const;

 private:
  struct Entry {
    catalog::TableId table = 0;
    Moves moves;
    std::function<Moves()> fetch;
  };

  void Push(Entry entry);
  std::vector<Moves> MovesOf(catalog::TableId table) const;

  const size_t most_bytes_;
  // Held for changes, and by Find.
  mutable std::mutex mutex_;
  mutable std::deque<Entry> entries_;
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
