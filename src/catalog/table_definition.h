#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/column.h"
#include "format/encoding.h"
#include "format/summary.h"
#include "format/tablet_writer.h"

namespace fulmar::catalog {

// Names a schema, table or view for its whole life. Renaming keeps it, and no other object is ever committed with it.
using ObjectId = uint64_t;
using TableId = ObjectId;

struct ColumnDefinition {
  format::ColumnId id = 0;
  std::string name;
  std::string sql_type;
  bool not_null = false;
  // Empty when the column has no default.
  std::string default_sql;
  bool has_bloom_filter = false;
  // One row: what the column holds in tablets that were written before it was added.
  format::Column backfill;
  // The type and the default as the SQL layer stores them. Their text, above, does not always parse back to them.
  std::string serialized;
};

struct TableDefinition {
  // What EncodeTablet needs to write a tablet of this table.
  format::TabletLayout Layout() const;
  // Null when there is no such column.
  const ColumnDefinition* FindColumn(format::ColumnId column) const;

  TableId id = 0;
  std::string schema;
  std::string name;
  std::vector<ColumnDefinition> columns;
  // SQL expressions over the columns, outermost level first. All rows of a tablet agree on each of them.
  std::vector<std::string> partition_by;
  std::vector<format::ColumnId> sorted_by;
  uint64_t tablet_rows = format::kDefaultTabletRows;
  std::optional<format::Encoding> forced_encoding;
  // Above the id of every column that the table has ever had.
  format::ColumnId next_column_id = 0;
};

}  // namespace fulmar::catalog
