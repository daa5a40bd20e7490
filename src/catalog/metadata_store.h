#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "catalog/commit.h"

namespace fulmar::catalog {

// The durable commit log, and the state that it has led to. It gives order and atomicity; whether a commit makes
// sense is the catalog's concern. Thread-safe.
class MetadataStore {
 public:
  struct State {
    // Zero when nothing was ever committed.
    CommitNumber last_commit = 0;
    ObjectId last_object = 0;
    // As the last commit gave them.
    LogSequence log_end = 0;
    LogSequence log_start = 1;
    // The last flush of each table that has had one.
    std::vector<BufferFlushed> flushes;
    // The latest definition of each object that has not been dropped.
    std::vector<Change> definitions;
  };

  virtual ~MetadataStore() = default;

  // These three are for a store that several servers share. It gives out the ids, and no opening removes a file.
  virtual bool IsShared() const { return false; }
  virtual std::optional<ObjectId> NewId() { return std::nullopt; }
  virtual Term CurrentTerm() const { return 0; }

  virtual State Load() = 0;
  // Throws if damage could be hiding part of the log. It may read everything.
  virtual void Verify() = 0;

  // All or nothing, and durable on return. Throws sqlstate::kConflict unless the number is the next one. After that
  // error, or sqlstate::kDiskFull, the commit did not happen. After any other, it may yet be found after a restart.
  virtual void Append(const Commit& commit) = 0;

  // The first `limit` commits that follow commit `after`, in order. Only recent commits are kept.
  virtual std::vector<Commit> ReadLog(CommitNumber after, size_t limit) = 0;

  // Calls `visit`, in order, for the tablets that a table had after commit `through`, if that commit is still kept.
  // Commits go on meanwhile.
  virtual void VisitTablets(TableId table, CommitNumber through, const std::function<void(TabletRecord)>& visit) = 0;
  // Calls `visit` for the deletions in a table's present tablets and buffer. It must not call the store.
  virtual void VisitDeletions(TableId table, const std::function<void(RowsDeleted)>& visit) = 0;
  virtual std::optional<Mark> ReadMark(TableId table, const std::string& name) = 0;
  // Calls `visit` for each of a table's marks. Commits go on meanwhile.
  virtual void VisitMarks(TableId table, const std::function<void(Mark)>& visit) = 0;
  // Throws sqlstate::kConflict if the commit that removed the tablet is no longer kept.
  virtual TabletRecord ReadTablet(TabletId tablet) = 0;
};

}  // namespace fulmar::catalog
