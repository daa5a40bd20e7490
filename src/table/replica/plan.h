#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "table/replica/inbox.h"
#include "table/replica/objects.h"
#include "table/replica/table_plan.h"

namespace fulmar::table::replica {

// Holds the reason why a table was set aside.
inline constexpr const char* kSetAsideMark = "local:set-aside";

using FilesByOrigin = std::map<std::string, std::shared_ptr<catalog::TabletFile>>;
using ProgressByTable = std::unordered_map<catalog::TableId, Progress>;

// The tablets of the tables that have these names.
FilesByOrigin FilesOf(const catalog::Snapshot& snapshot, std::span<const Name> names);

// Whether `following` may replace or drop an object without being told to overwrite.
bool Governs(const Follow& following, const catalog::Lineage& lineage);
Error NameIsTaken(const Name& name);

// Works out the commit that applies some deltas. It borrows all its arguments, and is used on the committer's thread.
//
// An object that the source lacks is dropped only if the source is known to have had all of it. Any other is moved to
// the schema set_aside.
class Plan {
 public:
  struct Surroundings {
    const Tables& tables;
    const Unflushed& unflushed;
    const Inbox& inbox;
    const ProgressByTable& progress;
    const std::string& database;
    const Follow& following;
  };

  Plan(Surroundings surroundings, catalog::Transaction& transaction, std::span<const Delta> deltas);

  Mirrored mirrored;
  Applied applied;
  // To be kept once the commit is made, with each table's `stored`.
  ProgressByTable progress;
  // No longer replicas.
  std::vector<catalog::ObjectId> gone;

 private:
  // An object that the source has, and the one here that is to become it.
  struct Wanted {
    const Delta& delta;
    Object object;
    std::optional<Object> own;
  };

  void Pair(std::span<const Delta> deltas);
  bool CanFollow(const Wanted& wanted) const;
  std::optional<std::string> DivergenceOf(const Wanted& wanted) const;
  void MakeRoom();
  void SetAside(const Object& object, const std::string& reason);
  void RequireSchema(const std::string& schema, catalog::Lineage lineage);
  void Bring(const Wanted& wanted);
  void DropSchemas(std::span<const Delta> deltas);
  std::shared_ptr<catalog::TabletFile> FindFile(const std::string& origin);

  const Surroundings here_;
  catalog::Transaction& transaction_;
  const std::shared_ptr<const catalog::Snapshot> snapshot_;
  std::vector<Name> names_;
  std::vector<Wanted> wanted_;
  // The tables and views at the deltas' names that nothing is paired with, by origin, and why some can't be dropped.
  std::map<std::string, Object> unpaired_;
  std::map<std::string, std::string> divergences_;
  std::set<Name> new_schemas_;
  std::set<catalog::ObjectId> moved_;
  std::optional<FilesByOrigin> own_files_;
};

}  // namespace fulmar::table::replica
