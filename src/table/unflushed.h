#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "catalog/commit.h"
#include "catalog/snapshot.h"

namespace fulmar::table {

// Which tables have changes that only the log holds, and their marks. Thread-safe.
class Unflushed {
 public:
  struct Table {
    catalog::TableId id = 0;
    // The first and last records that it needs.
    catalog::LogSequence first = 0;
    catalog::LogSequence last = 0;
    std::chrono::steady_clock::time_point since;
    size_t marks = 0;
  };

  void NoteRecord(catalog::TableId table, catalog::LogSequence sequence);
  void SetMark(catalog::Mark mark);
  // Forgets what a commit of the catalog has stored or dropped.
  void NoteCommit(std::span<const catalog::Change> changes, const catalog::Snapshot& after);

  std::vector<Table> Tables() const;
  std::optional<std::string> FindMark(catalog::TableId table, const std::string& name) const;
  std::vector<catalog::Mark> Marks(catalog::TableId table) const;
  // Adds `flush` to `changes`, after the deaths and marks of `latest` that only the log has.
  void AddFlush(const catalog::TableSnapshot& latest, const catalog::BufferFlushed& flush,
                std::vector<catalog::Change>& changes) const;

  // The first record that will be needed once these changes have led to `after`, if there is one.
  std::optional<catalog::LogSequence> FirstNeeded(std::span<const catalog::Change> changes,
                                                  const catalog::Snapshot& after) const;

 private:
  using MarkMap = std::map<std::string, catalog::Mark>;

  mutable std::mutex mutex_;
  std::map<catalog::TableId, std::pair<Table, MarkMap>> tables_;
};

}  // namespace fulmar::table
