#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "catalog/lineage.h"
#include "format/column.h"
#include "format/encoding.h"
#include "format/summary.h"
#include "format/tablet_writer.h"

namespace fulmar::catalog {

// Names a schema, table or view for its whole life. Renaming keeps it, and no other object is ever committed with it.
using ObjectId = uint64_t;
using TableId = ObjectId;

// What a write does to one column of the row that has its key. Each but kReplace passes over a NULL on either side.
struct MergeRule {
  enum class Function : uint8_t { kReplace, kLast, kSum, kMinimum, kMaximum };

  Function function = Function::kReplace;
  // For a sum of integers or decimals, 8 or 16 bytes wide: the Keys of zero and of the type's extremes.
  format::Key zero;
  format::Key lowest;
  format::Key highest;
  // For a sum of reals: whether it is rounded to a FLOAT.
  bool is_single_precision = false;
};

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
  MergeRule merge;
};

// A materialized view of a table. Each database builds its rows for itself, so the catalog has only this.
struct RollupDefinition {
  // Random, and new for each CREATE.
  std::string id;
  // Those of the ViewDefinition through which it is queried by name.
  std::string schema;
  std::string name;
  // A SELECT from the table, under whatever name that then had.
  std::string sql;
  // The one in which it is computed.
  std::string time_zone;
  // Positions among its group keys.
  std::vector<uint32_t> sorted_by;
};

struct IndexDefinition {
  std::string name;
  format::ColumnId column = 0;
  format::IndexSpec spec;
};

struct TableDefinition {
  // What EncodeTablet needs to write a tablet of this table.
  format::TabletLayout Layout() const;
  // Null when there is no such column.
  const ColumnDefinition* FindColumn(format::ColumnId column) const;
  // The place among `columns` of one that exists.
  size_t PositionOf(format::ColumnId column) const { return static_cast<size_t>(FindColumn(column) - columns.data()); }
  // Among rows that have all of its columns, those of its primary key.
  std::vector<const format::Column*> KeyOf(const std::vector<format::Column>& rows) const;
  // Whether a write can depend on the row that it replaces.
  bool Merges() const;
  // Whether its rows lie in files that others own. Each of its TabletRecords is then external, and none can be opened.
  bool IsExternal() const { return !external.empty(); }

  TableId id = 0;
  std::string schema;
  std::string name;
  std::vector<ColumnDefinition> columns;
  // SQL expressions over the columns, outermost level first. All rows of a tablet agree on each of them.
  std::vector<std::string> partition_by;
  std::vector<format::ColumnId> sorted_by;
  // Empty, or columns that are NOT NULL and have ordered Keys. No two live rows agree on all of them. Never altered.
  std::vector<format::ColumnId> primary_key;
  // Tablets that were written earlier lack them until they are rewritten.
  std::vector<IndexDefinition> indexes;
  // Serving mode: whether its tablets are kept in memory.
  bool is_resident = false;
  // The SQL layer's, by name. The catalog only stores them.
  std::map<std::string, std::string> rules;
  std::map<std::string, std::string> streams;
  std::map<std::string, std::string> external;
  std::vector<RollupDefinition> rollups;
  uint64_t tablet_rows = format::kDefaultTabletRows;
  std::optional<format::Encoding> forced_encoding;
  // Above the id of every column that the table has ever had.
  format::ColumnId next_column_id = 0;
  Lineage lineage;
};

}  // namespace fulmar::catalog
