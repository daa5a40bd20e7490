#pragma once

#include <string>

#include "replicate/hive/objects.h"

namespace fulmar::replicate::hive {

// Makes the target's definitions from the source's, and marks them with parameters that say where they came from. A
// table's mark holds its name, so a table that someone has renamed or cloned at the target is theirs.
//
// A replica is always an external table, so that the target's metastore never moves its files.
class Definitions {
 public:
  explicit Definitions(std::string source_id) : source_id_(std::move(source_id)) {}

  // Each takes the source's object and the target's location, which is empty for a view.
  Database ReplicaOf(Database database, const std::string& location, const std::string& managed_location) const;
  Table ReplicaOf(Table table, const std::string& location) const;
  Partition ReplicaOf(Partition partition, const std::string& location) const;
  // The replica under another name, and otherwise as it is.
  Table Renamed(Table replica, const TableName& name) const;

  bool IsOurs(const Database& database) const;
  bool IsOurs(const Table& table) const;
  bool IsOurs(const Partition& partition) const;

 private:
  std::string MarkOf(const TableName& name) const { return source_id_ + " " + name.ToString(); }

  std::string source_id_;
};

// Where the source had the files of a replica with these parameters. Empty for a view.
std::string SourceLocation(const TextMap& parameters);
// Whether the replica was made from this table, and not from an earlier one of its name.
bool ComesFrom(const Table& replica, const Table& source);

// Whether they are equal, but for the location and what each metastore keeps for itself, such as times and ids.
bool AreAlike(Database left, Database right);
bool AreAlike(Table left, Table right);
bool AreAlike(Partition left, Partition right);

}  // namespace fulmar::replicate::hive
