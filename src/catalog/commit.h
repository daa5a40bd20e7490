#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "catalog/row_set.h"
#include "catalog/table_definition.h"
#include "catalog/tablet_record.h"

namespace fulmar::catalog {

struct SchemaDefinition {
  ObjectId id = 0;
  std::string name;
  Lineage lineage;
};

struct ViewDefinition {
  ObjectId id = 0;
  std::string schema;
  std::string name;
  // The query, for people.
  std::string sql;
  // The view as the SQL layer stores it.
  std::string serialized;
  // Set in place of `serialized` for a virtual table. It too is the SQL layer's, and refers to tables by name.
  std::string virtual_table;
  Lineage lineage;
};

// Removes an empty schema, a view, or a table with its tablets.
struct ObjectDropped {
  ObjectId id = 0;
};

struct TabletAdded {
  TableId table = 0;
  TabletRecord tablet;
};

// Unless the table is a replica, this and BufferFlushed come only in commits that move rows and change none.
struct TabletRemoved {
  TableId table = 0;
  TabletId tablet = 0;
  // The exception: the record of an external table goes, and its rows with it.
  bool is_external = false;
};

struct RowsDeleted {
  TableId table = 0;
  // The rows are counted from here. In a tablet, that is its first row.
  RowAddress origin;
  RowSet rows;
};

// Records of the write-ahead log are numbered from 1, with no gaps.
using LogSequence = uint64_t;

// The catalog has all that the log did to a table up to `sequence`, which left its buffer ending at `end_row`.
struct BufferFlushed {
  TableId table = 0;
  uint64_t end_row = 0;
  LogSequence sequence = 0;
};

// A note that commits with a table's rows, such as a stream's offsets or an idempotency key. It goes with the table,
// also to its replicas unless its name starts with "local:".
struct Mark {
  TableId table = 0;
  std::string name;
  // Empty removes the mark.
  std::string value;
  // In seconds since 1970: it may be forgotten from then on. Zero for never.
  int64_t expires = 0;
  // The last record of the log when it was set.
  LogSequence sequence = 0;
};

// A definition creates the object that has its id, or replaces that object's definition.
using Change = std::variant<SchemaDefinition, TableDefinition, ViewDefinition, ObjectDropped, TabletAdded,
                            TabletRemoved, RowsDeleted, BufferFlushed, Mark>;

// Whether a kind of change is about what a table holds, and not about a definition.
template <typename Kind>
inline constexpr bool kChangesRows = requires(Kind change) { change.table; };
bool ChangesRows(const Change& change);

// Whether these are the changes of a flush or a compaction, which move rows and change none. On a replica they may do
// both.
bool MovesRows(std::span<const Change> changes);

// The object that a change is about.
ObjectId SubjectOf(const Change& change);

// Commits are numbered from 1, with no gaps.
using CommitNumber = uint64_t;

// Counts the commits and the records of the log together, which is how a cluster orders them.
using JournalPosition = uint64_t;

// Names one unbroken membership of a server in a cluster. A later one has a higher number, and none has zero.
using Term = uint64_t;

// Applying every commit's changes in order, to nothing, and then the write-ahead log, gives the database.
struct Commit {
  CommitNumber number = 0;
  // Since 1970, by the clock of the process that committed.
  int64_t time_microseconds = 0;
  std::vector<Change> changes;
  // The last record of the write-ahead log before it, and the first that recovery needs after it.
  LogSequence log_end = 0;
  LogSequence log_start = 1;
};

}  // namespace fulmar::catalog
