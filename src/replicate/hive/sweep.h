#pragma once

#include <set>
#include <string>

#include "replicate/hive/folders.h"

namespace fulmar::replicate::hive {

// The folders that a drop or a move leaves behind, by their locations at the source.
//
// Once the target's metastore has forgotten them, nothing else knows of them. So a job that finds some does nothing
// but add another that has them as its detail, and that one changes the metastore and then sweeps.
struct Sweep {
  std::set<std::string> folders;
  std::set<std::string> parents;  // Of partitions. These go only when they are empty.
  bool is_purged = false;         // The source's metastore deletes them, just after it has logged the drop.

  // Empty for a detail of another kind.
  static Sweep Of(const Job& job);
  std::string ToDetail() const;
  bool IsEmpty() const { return folders.empty() && parents.empty(); }
  // Returns whether that added anything.
  bool Include(const Sweep& other);

  // Removes the copy of each folder that we made and that the source no longer has. One that the source still has
  // may be another table's too. Returns false if it is to be tried again shortly.
  bool Run(Folders& target, Claims& claims, const Job& job) const;
};

}  // namespace fulmar::replicate::hive
