#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "copy/context.h"
#include "copy/stage.h"
#include "copy/sync_batcher.h"

namespace fulmar::copy {

struct StagedFolder;

// Takes each file from its comparison to its commit, and reports what became of it. Thread-safe.
class Transfers {
 public:
  // `widest` are the threads that the job's stores prefer.
  Transfers(Context& context, unsigned widest);
  ~Transfers() { Finish(); }

  // Files of one folder, which exists in the target. Waits while the queue is full.
  void Add(std::vector<Pair> pairs);
  // The same for all the files of a new folder on a disk, which are small. They are written under their own names in
  // `temporary`, which exists, and one rename makes that the folder `path`.
  void AddFolder(std::string temporary, std::string path, std::vector<Pair> pairs);
  // Returns when every file that was added has been committed or has failed. Not while Add is being called.
  void Finish();

 private:
  using File = std::shared_ptr<FileCopy>;

  void Queue(std::vector<Pair> pairs, const std::shared_ptr<StagedFolder>& folder);
  void Start(const File& file);
  void Prepare(const File& file);
  void MovePart(const File& file, uint64_t index);
  void MoveWithRetries(FileCopy& file, uint64_t index);
  void HandOver(const File& file);
  void SyncAndCommit(SyncBatcher::Batch& batch);
  void Commit(const File& file);
  void LeaveFolder(const File& file, bool is_written);
  void Recover(const File& file, const Error& error);
  void Settle(FileCopy& file);
  void GiveUp(FileCopy& file, const Error& error, bool is_read_failure);

  Context& context_;
  const unsigned threads_;
  std::atomic<uint64_t> unsettled_ = 0;
  Stage movers_;
  Stage committers_;
  SyncBatcher unsynced_;
};

}  // namespace fulmar::copy
