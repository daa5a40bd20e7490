#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/shared_bytes.h"
#include "format/column_reader.h"
#include "format/container.h"
#include "format/summary.h"

namespace fulmar::format {

struct Field;

// An open tablet. Thread-safe. It owns the column readers that it gives out, and opens each on first use.
class TabletReader {
 public:
  // Checks the version and the footer. `name` stands in every error about these bytes.
  TabletReader(std::string name, SharedBytes bytes);

  size_t Rows() const { return rows_; }
  // The names and types that its columns had when it was written.
  std::vector<Field> Fields() const;
  // The columns by which its rows ascend.
  const std::vector<ColumnId>& SortKey() const { return sort_key_; }
  // Checks every page against its checksum now, rather than when it is first read.
  void CheckPages() const { container_.CheckPages(); }
  // Whether its file has changed, so that it must be opened and checked anew.
  bool IsStale() const { return container_.IsStale(); }

  // The column with this id or, if the tablet is older than the column, one with `backfill`'s one row in every row.
  const ColumnReader& Column(ColumnId id, const format::Column& backfill) const;

  // For a tablet whose bytes are fetched as they are needed. The first starts to fetch a column without using it. The
  // second gives the columns that have been used for the first time since it was last called.
  void OpenAhead(ColumnId id) const;
  std::vector<ColumnId> TakeFirstUses() const;

  // Narrows the tablet, by binary search on its sort key, to rows outside which none has one of the wanted values.
  // `wanted` gives a column's set, or null when any value will do.
  RowRange Search(const std::function<const ValueSet*(ColumnId)>& wanted) const;

 private:
  struct StoredColumn {
    ColumnId id = 0;
    std::string_view name;
    std::string_view sql_type;
    std::string_view footer_entries;
    std::unique_ptr<ColumnReader> reader;
    // The same once it has been used, read and written atomically, so that it is then found without the mutex.
    const ColumnReader* used = nullptr;
  };
  struct BackfilledColumn {
    BackfilledColumn(const format::Column& backfill, size_t rows);

    format::Column row;
    Container container;
    std::unique_ptr<ColumnReader> reader;
  };

  const ColumnReader* FindStored(ColumnId id) const;
  // With the mutex held.
  void Open(StoredColumn& column) const;

  Container container_;
  size_t rows_ = 0;
  std::vector<ColumnId> sort_key_;
  mutable std::vector<StoredColumn> stored_;
  mutable std::mutex mutex_;
  mutable std::vector<ColumnId> first_uses_;
  // Found by value, since a column whose addition was rolled back may leave its id to one with another default.
  mutable std::list<BackfilledColumn> backfilled_;
};

}  // namespace fulmar::format
