#pragma once

#include <map>
#include <span>

#include "catalog/table_snapshot.h"

namespace fulmar::engine {

// Has the columns that a scan keeps finding cold fetched in the tablets that it has yet to begin. It goes further the
// more tablets have needed a column, so a scan that stops early, or reads a column only here and there, wastes little.
// What it has asked for arrives even if the scan is cancelled. For one thread at a time.
class ReadAhead {
 public:
  // `tablets` are the scan's, of which the first `begun` have been. One of those was the first use of `columns`.
  void Note(const catalog::TableSnapshot& table, std::span<const catalog::TabletPosition> tablets, size_t begun,
            std::span<const format::ColumnId> columns);

 private:
  // A stretch of the scan in which at least every second tablet had the column cold.
  struct Streak {
    size_t start = 0;
    size_t cold_tablets = 0;
    // The tablets before this one have been asked for.
    size_t asked_end = 0;
  };

  std::map<format::ColumnId, Streak> streaks_;
};

}  // namespace fulmar::engine
