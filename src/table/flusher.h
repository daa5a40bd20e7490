#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "catalog/snapshot.h"
#include "table/tables.h"

namespace fulmar::table {

// The thread that flushes buffers when they are due, and loads the tablets of resident tables. It borrows its
// arguments. Destroying it waits for the flush that is running.
class Flusher {
 public:
  Flusher(Tables& tables, Committer& committer);
  ~Flusher();

 private:
  void Run(const std::stop_token& stop);
  bool FlushOne();
  void LoadResidentTables(const std::stop_token& stop);
  void Load(const catalog::TableSnapshot& table, const std::stop_token& stop) const;

  Tables& tables_;
  Committer& committer_;
  // When each table's last flush failed, so that one that keeps failing doesn't hold up the others.
  std::map<catalog::TableId, std::chrono::steady_clock::time_point> failures_;
  // The tablets of each resident table, as they were when it was last loaded.
  std::map<catalog::TableId, std::weak_ptr<const catalog::StoredTablets>> loaded_;
  uint64_t loaded_revision_ = 0;
  uint64_t loaded_placement_ = 0;

  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool is_woken_ = false;
  std::jthread thread_;
};

}  // namespace fulmar::table
