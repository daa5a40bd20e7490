#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "catalog/catalog.h"
#include "table/rewrite.h"

namespace fulmar::table {

namespace replica {
class Ends;
}

class Committer;
class Flusher;
class Sharing;

// Since the database was opened, but for the first two.
struct WriteCounts {
  uint64_t buffer_bytes = 0;
  uint64_t log_bytes = 0;
  uint64_t commits = 0;
  uint64_t conflicts = 0;
  uint64_t log_syncs = 0;
  uint64_t rows_logged = 0;
  uint64_t flushes = 0;
  uint64_t failed_flushes = 0;
  uint64_t compactions = 0;
  uint64_t writer_wait_microseconds = 0;
};

// The live tables of one data folder: its catalog, its write-ahead log, and the threads that commit and flush.
// Thread-safe. It must outlive its transactions; snapshots may outlive it.
class Tables {
 public:
  // The part of a database's memory that goes to buffers, flushes, compactions and resident tables.
  static size_t MemoryShare(size_t database_bytes);

  // Opens or makes the folder, and replays its log. Throws if the log is damaged anywhere but in a last, torn record.
  // With `sharing`, the tables are a cluster's, and the folder holds nothing of them.
  Tables(const std::filesystem::path& folder, size_t memory_bytes, Sharing* sharing = nullptr);
  ~Tables();

  // Buffers are flushed by themselves between these two calls. The first comes before any write to a partitioned
  // table, and `partition` is not called once the second has returned.
  void StartFlushing(Partitioner partition);
  void StopFlushing();
  const Partitioner& Partitioning() const { return partition_; }

  catalog::Catalog& Catalog() const { return *catalog_; }
  // Has no commit that is not durable, and every one that this server has acknowledged. Never waits for I/O.
  std::shared_ptr<const catalog::Snapshot> Latest() const { return catalog_->Latest(); }
  // Also has those of the other servers of a cluster. It may wait, and throw, unless IsFresh.
  std::shared_ptr<const catalog::Snapshot> Fresh() const;
  bool IsFresh() const;
  // Whether it writes the log, as all do but the other servers of a cluster.
  bool IsWriter() const;
  // The latest committed value; empty when there is none.
  std::string ReadMark(catalog::TableId table, const std::string& name) const;

  // On return, all that was committed to the table before the call is in tablets and the catalog.
  void Flush(catalog::TableId table);

  // Replaces stored tablets, given by their positions in a committed snapshot, with a Rewrite of them. It works on the
  // calling thread, and is durable on return. Writers never conflict with it: rows that they delete meanwhile, or
  // later from an older snapshot, are followed to their new places. Throws sqlstate::kConflict if one of the tablets
  // has gone or the table's columns have changed. The rewrite may take CompactionBytes of memory.
  void Compact(const catalog::TableSnapshot& table, std::span<const catalog::TabletPosition> sources, const Pace& pace);
  size_t CompactionBytes() const;
  // Writers wait while the buffers of all tables take this much.
  size_t MostBufferBytes() const;

  // Reads the log from disk again, and throws if it is damaged.
  void VerifyLog() const;

  WriteCounts Counts() const;

  // This database as a source of replication, and as a target.
  replica::Ends& Replication() const { return *replication_; }

  // For the cluster. The first is null without one.
  Sharing* Shared() const { return sharing_; }
  Committer& Commits() const { return *committer_; }

 private:
  friend class Transaction;

  RewriteTools ToolsFor(catalog::Transaction& transaction, catalog::TableId table) const;
  void Move(catalog::Transaction& transaction, const catalog::TableSnapshot& table,
            std::span<const catalog::TabletPosition> sources, const Pace& pace,
            std::optional<catalog::BufferFlushed> flush);

  size_t memory_bytes_;
  Sharing* sharing_;
  Partitioner partition_;
  std::unique_ptr<Committer> committer_;
  std::shared_ptr<catalog::Catalog> catalog_;
  // Flushes of one table must not overlap, and there is memory for only one.
  std::mutex flush_mutex_;
  std::atomic<uint64_t> flushes_ = 0;
  std::atomic<uint64_t> failed_flushes_ = 0;
  std::atomic<uint64_t> compactions_ = 0;
  std::shared_ptr<replica::Ends> replication_;
  std::unique_ptr<Flusher> flusher_;
};

}  // namespace fulmar::table
