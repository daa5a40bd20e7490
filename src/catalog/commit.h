#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "catalog/table_definition.h"
#include "catalog/tablet_record.h"

namespace fulmar::catalog {

struct SchemaDefinition {
  ObjectId id = 0;
  std::string name;
};

struct ViewDefinition {
  ObjectId id = 0;
  std::string schema;
  std::string name;
  // The query, for people.
  std::string sql;
  // The view as the SQL layer stores it.
  std::string serialized;
};

// Removes an empty schema, a view, or a table with its tablets.
struct ObjectDropped {
  ObjectId id = 0;
};

struct TabletAdded {
  TableId table = 0;
  TabletRecord tablet;
};

// A definition creates the object that has its id, or replaces that object's definition.
using Change = std::variant<SchemaDefinition, TableDefinition, ViewDefinition, ObjectDropped, TabletAdded>;

// The object that a change is about.
ObjectId SubjectOf(const Change& change);

// Commits are numbered from 1, with no gaps.
using CommitNumber = uint64_t;

// Applying every commit's changes in order, to nothing, gives the database.
struct Commit {
  CommitNumber number = 0;
  // Since 1970, by the clock of the process that committed.
  int64_t time_microseconds = 0;
  std::vector<Change> changes;
};

}  // namespace fulmar::catalog
