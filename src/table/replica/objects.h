#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/snapshot.h"
#include "table/replica/messages.h"

// Schemas, tables and views, as both ends of replication describe them.
namespace fulmar::table {
class Tables;
}

namespace fulmar::table::replica {

// Holds a replica's Position.
inline constexpr const char* kPositionMark = "local:position";

bool IsReplicated(const catalog::Mark& mark);

// The definition of a schema, a table or a view.
class Object {
 public:
  // Throws sqlstate::kCorruptData for another kind of change.
  explicit Object(catalog::Change definition);
  static Object Decode(std::string_view bytes);
  static std::optional<Object> Find(const catalog::Snapshot& snapshot, const Name& name);

  const catalog::Change& Definition() const { return definition_; }
  // Null for another kind.
  const catalog::TableDefinition* AsTable() const { return std::get_if<catalog::TableDefinition>(&definition_); }
  catalog::ObjectId Id() const { return catalog::SubjectOf(definition_); }
  Name FullName() const;
  const catalog::Lineage& Lineage() const;
  // What all databases call it. `database` is the id of the one that has this definition.
  std::string Origin(const std::string& database) const;
  // Equal for its copies in all databases.
  uint64_t Hash() const;

  Object With(catalog::ObjectId id, catalog::Lineage lineage) const;
  // For a table or a view.
  Object Renamed(const Name& name) const;

 private:
  catalog::Change definition_;
};

// Calls `visit` with each, schemas first.
void VisitObjects(const catalog::Snapshot& snapshot, const std::function<void(const Object&)>& visit);
// Nothing when the snapshot has no such object.
std::optional<Name> NameOf(const catalog::Snapshot& snapshot, catalog::ObjectId id);

Position PositionOf(const std::string& database, const catalog::Snapshot& snapshot, const catalog::TableSnapshot& table,
                    uint64_t definition_hash);
// Describes what `database` itself has.
std::vector<Listed> ListObjects(const std::string& database, const catalog::Snapshot& snapshot,
                                std::span<const std::string> patterns);

std::string EncodePosition(const Position& position);
// Nothing for a table that was never a replica.
std::optional<Position> StoredPosition(const Tables& tables, catalog::TableId table);

}  // namespace fulmar::table::replica
