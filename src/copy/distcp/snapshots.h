#pragma once

#include "copy/distcp/placement.h"
#include "copy/distcp/snapshot_plan.h"

namespace fulmar::copy::distcp {

// A call with -diff or -rdiff. It borrows its arguments.
class SnapshotSync {
 public:
  // Checks the snapshots, and that the target is unchanged. Changes nothing.
  SnapshotSync(const Options& options, const Filter& filter, Files& files);

  // What is left to copy after the renames and deletes.
  Placement Place() const;
  // Nothing is deleted until every rename has been done.
  void RenameAndDelete() const;

 private:
  int64_t TimeOf(const store::Url& folder, const std::string& snapshot) const;
  Source Find(const std::string& path) const;

  const Options& options_;
  Files& files_;
  store::Url source_;  // The snapshot that the data comes from.
  SnapshotPlan plan_;
};

}  // namespace fulmar::copy::distcp
