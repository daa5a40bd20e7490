#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "catalog/commit.h"
#include "catalog/snapshot.h"
#include "catalog/transaction.h"

namespace fulmar::store {
class Store;
}

namespace fulmar::catalog {

class MetadataStore;
class TabletFile;
class TabletFiles;

// What the catalog knew about the write-ahead log when it was opened.
struct LogReplay {
  // The log must have the records from `start` to `end`.
  LogSequence start = 1;
  LogSequence end = 0;
  std::map<TableId, BufferFlushed> flushes;
  // To be made once the log has brought their rows back.
  std::vector<RowsDeleted> buffer_deletions;
};

// What a commit adds to the changes of its transaction, once no other commit can come between.
struct Completion {
  std::vector<Change> changes;
  LogSequence log_end = 0;
  LogSequence log_start = 1;
  // If set, it is given the snapshot that all the changes lead to, and returns the one to make visible.
  std::function<Snapshot(const Snapshot&)> finish;
};

// One database: its commit log, its tablet files and its latest snapshot. Thread-safe. It must outlive its
// transactions; snapshots may outlive it.
class Catalog {
 public:
  // Brings back what a write-ahead log holds. If it throws, no file is removed.
  using Replay = std::function<void(Catalog&, const LogReplay&)>;

  // Opens a data folder, or makes one, and holds its lock until the catalog is destroyed. Throws when another
  // process has the folder, and when a newer Fulmar wrote it.
  static std::shared_ptr<Catalog> Open(const std::filesystem::path& folder, const Replay& replay = nullptr);

  // Loads the latest snapshot and removes the tablet files that no commit names. `lock` is released last.
  Catalog(std::unique_ptr<MetadataStore> metadata, std::shared_ptr<store::Store> store,
          std::shared_ptr<void> lock = nullptr, const Replay& replay = nullptr);
  ~Catalog();

  // Never waits for a commit's I/O.
  std::shared_ptr<const Snapshot> Latest() const { return latest_.load(); }
  std::unique_ptr<Transaction> Begin();

  // The first `limit` commits that follow commit `after`, in order.
  std::vector<Commit> ReadLog(CommitNumber after, size_t limit) const;
  std::optional<Mark> ReadMark(TableId table, const std::string& name) const;
  MetadataStore& Metadata() const { return *metadata_; }
  TabletFiles& Files() const { return *files_; }
  const std::shared_ptr<TabletFiles>& SharedFiles() const { return files_; }

  // A file that no table has yet. `name` is given the last commit, for NewTabletName.
  std::shared_ptr<TabletFile> NewFile(const std::function<std::string(CommitNumber)>& name, uint32_t fingerprint) const;
  // Each file that this process still needs or may yet commit is in a table as of this commit, or is named after it or
  // a later one.
  CommitNumber OldestCommitInUse() const;

  // A catalog that has a write-ahead log is changed only by the log's writer, through these four.

  // Makes the transaction's changes durable, and then visible. `complete` is given the snapshot that they lead to.
  void Publish(Transaction& transaction, const std::function<Completion(const Snapshot&)>& complete);
  // Makes visible what the log has made durable.
  void Publish(std::shared_ptr<const Snapshot> snapshot) { latest_ = std::move(snapshot); }
  // Makes visible a commit that another server has made. `finish` is as in a Completion.
  void Follow(const Commit& commit, const std::function<Snapshot(const Snapshot&)>& finish);
  // A commit that has failed may still be found after a restart, and the log must not go on as if it couldn't be. This
  // rules it out, by committing nothing in its place.
  void BuryFailedCommit();

 private:
  friend class Transaction;

  void Append(const Commit& commit, const Snapshot::FileFinder& find_file);

  std::shared_ptr<void> lock_;
  std::unique_ptr<MetadataStore> metadata_;
  std::shared_ptr<TabletFiles> files_;
  std::atomic<ObjectId> next_id_;
  std::atomic<std::shared_ptr<const Snapshot>> latest_;
  std::mutex commit_mutex_;
  LogSequence log_start_ = 1;
  std::optional<Commit> stand_in_for_failed_commit_;
};

}  // namespace fulmar::catalog
