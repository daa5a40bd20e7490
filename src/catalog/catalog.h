#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

#include "catalog/commit.h"
#include "catalog/snapshot.h"
#include "catalog/transaction.h"

namespace fulmar::store {
class Store;
}

namespace fulmar::catalog {

class MetadataStore;
class TabletFiles;

// One database: its commit log, its tablet files and its latest snapshot. Thread-safe. It must outlive its
// transactions; snapshots may outlive it.
class Catalog {
 public:
  // Opens a data folder, or makes one, and holds its lock until the catalog is destroyed. Throws when another
  // process has the folder, and when a newer Fulmar wrote it.
  static std::shared_ptr<Catalog> Open(const std::filesystem::path& folder);

  // Loads the latest snapshot and removes the tablet files that no commit names. `lock` is released last.
  Catalog(std::unique_ptr<MetadataStore> metadata, std::shared_ptr<store::Store> store,
          std::shared_ptr<void> lock = nullptr);
  ~Catalog();

  // Never waits for a commit's I/O.
  std::shared_ptr<const Snapshot> Latest() const { return latest_.load(); }
  std::unique_ptr<Transaction> Begin();

  // The first `limit` commits that follow commit `after`, in order.
  std::vector<Commit> ReadLog(CommitNumber after, size_t limit) const;

 private:
  friend class Transaction;

  // Makes the transaction's changes durable, and then visible.
  void Publish(Transaction& transaction);

  std::shared_ptr<void> lock_;
  std::unique_ptr<MetadataStore> metadata_;
  std::shared_ptr<TabletFiles> files_;
  std::atomic<ObjectId> next_id_;
  std::atomic<std::shared_ptr<const Snapshot>> latest_;
  std::mutex commit_mutex_;
};

}  // namespace fulmar::catalog
