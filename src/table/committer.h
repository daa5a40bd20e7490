#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "catalog/catalog.h"
#include "table/commit_group.h"
#include "table/effects.h"
#include "table/mirrored.h"
#include "table/record_log.h"
#include "table/row_moves.h"
#include "table/sharing.h"
#include "table/tables.h"
#include "table/unflushed.h"

namespace fulmar::table {

// The one thread that changes a database. All that waits when it is free goes into one record of the log, with one
// sync; commits of the catalog take their turns between records. Thread-safe.
class Committer {
 public:
  // What a commit of the catalog adds to its transaction's changes, given the state before those.
  using Complete = std::function<std::vector<catalog::Change>(const catalog::Snapshot& before, const MoveHistory&)>;

  // Is told of each commit, on the committer's thread, once it is visible. It must not throw.
  using Observer = std::function<void(const catalog::Snapshot& before,
                                      const std::shared_ptr<const catalog::Snapshot>& after, const Effects&)>;

  // Opens the catalog and the log, which are the cluster's if there is `sharing`. Writers wait while the buffers take
  // `most_buffer_bytes`.
  Committer(const std::filesystem::path& folder, size_t most_buffer_bytes, Sharing* sharing);
  // Finishes the commits that it has been given.
  ~Committer();

  const std::shared_ptr<catalog::Catalog>& Catalog() const { return catalog_; }
  const Unflushed& UnflushedTables() const { return unflushed_; }
  std::string ReadMark(catalog::TableId table, const std::string& name) const;
  WriteCounts Counts() const;

  const MoveHistory& Moves() const { return moves_; }

  // Whether it is at work on commits just now.
  bool IsBusy() const { return is_busy_.load(std::memory_order_relaxed); }
  void Submit(LoggedCommit commit);
  // In a cluster: has the journal applied up to `position`, soon. A failure is logged, and left for the next call.
  void Follow(JournalPosition position);
  // Durable and visible on return. `complete` runs on the committer's thread. `moves` are those that the commit makes.
  void CommitToCatalog(catalog::Transaction& transaction, const Complete& complete, RowMoves* moves = nullptr);
  // Commits what `plan` gives, all or nothing. `plan` runs on the committer's thread, with a transaction that has the
  // latest snapshot and holds the files of new tablets. Durable and visible on return.
  void Mirror(const std::function<Mirrored(catalog::Transaction&)>& plan);
  // In a cluster, that commits only in this term.
  void MirrorIn(Term term) { mirror_term_ = term; }
  void VerifyLog();

  // Runs `job` between two commits, and waits for it.
  void RunOnOwnThread(std::function<void()> job);
  // Only from such a job. Null ends it.
  void Observe(Observer observer) { observer_ = std::move(observer); }

  // `wake` is called, on the committer's thread, whenever the buffers have grown by a good part of their limit.
  void OnGrowth(std::function<void()> wake);
  // While there is a reason why flushing can't make room, writers get it instead of waiting. Null clears it.
  void SetFlushFailure(std::exception_ptr failure);

 private:
  void Run();
  bool CanTakeCommits() const;
  std::vector<LoggedCommit> TakeCommits();
  void CommitToLog(std::vector<LoggedCommit>& commits);
  void WriteRecord(std::span<LoggedCommit> commits);
  // Makes `next` durable and visible. It is the latest snapshot with the edits of `record`.
  void Append(std::string_view record, catalog::Snapshot next, Effects effects);
  void PublishRecord(catalog::Snapshot next, Effects effects);
  void MirrorInLog(Mirrored mirrored);
  void MirrorInCatalog(catalog::Transaction& transaction, Mirrored mirrored);
  // `logged` are the tables that the last record has edited, if this commit is the one that accepts it.
  void Publish(catalog::Transaction& transaction, const std::function<catalog::Completion()>& complete,
               std::span<const catalog::TableId> logged = {});
  void NoteCommit(const catalog::Snapshot& before, std::span<const catalog::Change> changes, Effects effects,
                  std::span<const catalog::TableId> logged, LogSequence log_start);
  void Seal();
  void Measure();

  // These are in following.cpp, and do nothing more than they must without a cluster.
  // Runs `job` on the thread, on the journal's latest state, and returns when all readers see what it has committed.
  void CommitInTurn(Term term, const std::function<void()>& job);
  std::unique_ptr<Sharing::Turn> TakeTurn(Term term);
  void WhenVisible(std::function<void()> then);
  void TryCatchingUp(JournalPosition position);
  void CatchUp(JournalPosition position);
  void FollowRecord(std::string_view record);
  void FollowCommit(const catalog::Commit& commit, Term author);
  void NoteRemoteMoves(const catalog::Commit& commit, Term author);

  const size_t most_buffer_bytes_;
  Sharing* const sharing_;
  std::atomic<Term> mirror_term_ = 0;
  std::atomic<bool> is_busy_ = false;
  Unflushed unflushed_;

  // Only the thread uses these.
  std::unique_ptr<RecordLog> log_;
  MoveHistory moves_;
  LogSequence log_start_ = 1;
  bool is_sealed_ = true;
  uint64_t log_syncs_ = 0;
  std::function<void()> on_growth_;
  Observer observer_;
  size_t bytes_at_last_wake_ = 0;
  bool is_failing_to_follow_ = false;

  std::shared_ptr<catalog::Catalog> catalog_;

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<LoggedCommit> commits_;
  std::deque<std::packaged_task<void()>> jobs_;
  // Zero unless it has been asked to follow.
  JournalPosition wanted_position_ = 0;
  std::exception_ptr flush_failure_;
  WriteCounts counts_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace fulmar::table
