#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "catalog/table_snapshot.h"
#include "format/column.h"

// Reaches single rows of a snapshot by primary key, with no scan. Thread-safe. After a tablet's first use, these take
// no lock and make no system call.
namespace fulmar::catalog {

// For each row of `key`, which has a column without NULLs for each of the primary key's, in its order: the live row
// with that key, if there is one. Many keys in one call are found faster than one by one.
void FindRows(const TableSnapshot& table, std::span<const format::Column* const> key,
              std::span<std::optional<RowPlace>> rows);

// The same, as if the buffer were empty.
void FindStoredRows(const TableSnapshot& table, std::span<const format::Column* const> key,
                    std::span<std::optional<RowPlace>> rows);

enum class Within : uint8_t { kTable, kBuffer, kTablets };

// The same for the rows of `key` that are `sought`. It leaves the other results as they are.
void FindSomeRows(const TableSnapshot& table, std::span<const format::Column* const> key,
                  std::span<const uint32_t> sought, Within within, std::span<std::optional<RowPlace>> rows);

// The same for the keys of some rows, which ascend, of a tablet. It need not be one of the table's.
std::vector<std::optional<RowPlace>> FindKeysOf(const TableSnapshot& table, const format::TabletReader& tablet,
                                                std::span<const uint32_t> rows);

// FindRows in two steps, for a table whose tablets another server holds. The first searches only the buffer, and
// returns, for each tablet, those of the other keys that it may have. The second also finds a row that is dead.
using KeysByTablet = std::map<TabletPosition, std::vector<uint32_t>>;
KeysByTablet FindBufferedRows(const TableSnapshot& table, std::span<const format::Column* const> key,
                              std::span<std::optional<RowPlace>> rows);
std::optional<uint32_t> FindInTablet(const TableSnapshot& table, TabletPosition tablet,
                                     std::span<const format::Column* const> key, size_t row);

// Starts to load what `rows.Contains(row)` will read.
inline void PrefetchRow(const RowSet& rows, size_t row) {
  const format::RowMask* block = rows.Block(row / format::kBlockRows);
  if (block != nullptr) __builtin_prefetch(&block->words[row % format::kBlockRows / 64]);
}

// Appends what some rows of a table with a primary key hold in the column at `position`, or in a field of it.
void ReadRows(const TableSnapshot& table, size_t position, std::span<const RowPlace> rows, format::Column& out,
              const format::ColumnPath& path = {});

}  // namespace fulmar::catalog
