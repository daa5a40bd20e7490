#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <set>

#include "cluster/garbage_collector.h"
#include "cluster/pruning.h"
#include "cluster/scheduler.h"
#include "cluster/shared_store.h"
#include "cluster/write_router.h"
#include "store/folder_lock.h"

namespace fulmar::table {
class Tables;
}

namespace fulmar::cluster {

// The numbers of the queries that a root is running. Thread-safe.
class QueryNumbers {
 public:
  uint64_t Begin();
  void End(uint64_t number);
  uint64_t Oldest() const;

 private:
  mutable std::mutex mutex_;
  uint64_t next_ = 1;
  std::set<uint64_t> running_;
};

// What a Node is made of. Each part may use those before it.
struct Parts {
  Parts(NodeOptions own_options, std::shared_ptr<store::Store> own_storage, const std::string& secret);

  // The one that this server asks in place of PostgreSQL and the storage, if it has not that role itself.
  std::optional<Member> MetadataServer() const;
  // `table` is of the snapshot at the request's position.
  Survivors Prune(const catalog::TableSnapshot& table, const PruneRequest& request);
  // Throws kRefused if this server no longer has it, or has not reached it soon.
  Follower::Snapshot SnapshotAt(JournalPosition position);

  const NodeOptions options;
  const store::FolderLock scratch_lock;
  const std::shared_ptr<store::Store> storage;
  const std::shared_ptr<SharedStore> shared_store;
  PostgresPool pool;
  Traffic traffic;
  QueryNumbers queries;
  Follower follower;
  Journal journal;
  Switchboard switchboard;
  Membership membership;
  Peers peers;
  Scheduler scheduler;
  Announcer announcer;
  WriteRouter router;

  // Goes up when the data servers change.
  std::atomic<uint64_t> placement_version = 0;
  // Whether this server is an owner of every tablet, or no server is of any.
  std::atomic<bool> owns_all = true;
  std::unique_ptr<table::Sharing> sharing;
  // The requests of these kinds that it has answered.
  std::atomic<uint64_t> prunings = 0;
  std::atomic<uint64_t> lookups = 0;
  // As a data server: those that it has run, by priority, and those that it is running or holds the rows of.
  std::array<std::atomic<uint64_t>, 2> fragments{};
  std::atomic<uint64_t> open_fragments = 0;

  // Guards the next two, which are set while the node is open.
  std::mutex open_mutex;
  table::Tables* tables = nullptr;
  // Told of each new view.
  std::function<void(const View&)> on_view;

  // For requests of high and of low priority, and for those that mostly wait.
  std::optional<ElasticPool> urgent_work;
  std::optional<ElasticPool> patient_work;
  std::optional<ElasticPool> waiting_work;
  std::optional<GarbageCollector> collector;
  std::optional<Listener> listener;
};

// These two are in sharing.cpp.
std::unique_ptr<table::Sharing> MakeSharing(Parts& parts);
// Has the switchboard answer the calls that keep the servers' tables in step.
void AnswerForTables(Parts& parts, table::Tables& tables);

}  // namespace fulmar::cluster
