#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "store/file_system.h"

namespace fulmar::copy::distcp {

// What turns a tree as it was at one snapshot into the tree at another. Paths start with '/', which is the tree's root.
struct SnapshotPlan {
  struct Move {
    std::string from;  // Before any move.
    std::string to;    // After all moves.

    bool operator==(const Move&) const = default;
  };

  std::vector<std::string> removed;  // By their names before any move. What is moved out of them stays.
  std::vector<Move> moves;
  // By their names after all moves.
  std::vector<std::string> created;   // With all that is in them, but for what is moved there.
  std::vector<std::string> modified;  // A file's bytes, or the attributes of a file or folder.
};

struct SnapshotRules {
  bool is_reversed = false;  // From the newer snapshot to the older.
  std::function<bool(const std::string& path)> is_excluded;
  // Whether the tree to be changed has this path. It lacks what filters kept out of it.
  std::function<bool(const std::string& path)> is_present;
};

// `changes` are HDFS's report from the older snapshot to the newer.
SnapshotPlan PlanSnapshotChanges(std::span<const store::SnapshotChange> changes, const SnapshotRules& rules);

}  // namespace fulmar::copy::distcp
