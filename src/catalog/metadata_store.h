#pragma once

#include <functional>
#include <vector>

#include "catalog/commit.h"

namespace fulmar::catalog {

// The durable commit log, and the definitions that it has led to. It gives order and atomicity; whether a commit makes
// sense is the catalog's concern. Thread-safe.
class MetadataStore {
 public:
  struct State {
    // Zero when nothing was ever committed.
    CommitNumber last_commit = 0;
    ObjectId last_object = 0;
    // The latest definition of each object that has not been dropped.
    std::vector<Change> definitions;
  };

  virtual ~MetadataStore() = default;

  virtual State Load() = 0;
  // Throws if damage could be hiding part of the log. It may read everything.
  virtual void Verify() = 0;

  // All or nothing, and durable on return. Throws sqlstate::kConflict unless the number is the next one. After that
  // error, or sqlstate::kDiskFull, the commit did not happen. After any other, it may yet be found after a restart.
  virtual void Append(const Commit& commit) = 0;

  // The first `limit` commits that follow commit `after`, in order.
  virtual std::vector<Commit> ReadLog(CommitNumber after, size_t limit) = 0;

  // Calls `visit`, in order, for the tablets that commits up to `through` added to a table, even one that has since
  // been dropped. Commits go on meanwhile.
  virtual void VisitTablets(TableId table, CommitNumber through, const std::function<void(TabletRecord)>& visit) = 0;
};

}  // namespace fulmar::catalog
