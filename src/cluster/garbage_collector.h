#pragma once

#include <thread>

#include "cluster/membership.h"
#include "store/store.h"

namespace fulmar::cluster {

// Removes the files and the entries of the journal that no server can need any more, on a thread of its own and while
// it has the lease for that. It borrows its arguments.
class GarbageCollector {
 public:
  GarbageCollector(PostgresPool& pool, const Membership& membership, store::Store& storage, const NodeOptions& options);

 private:
  void Run(const std::stop_token& stop);
  void Collect(bool also_orphans);
  void RemoveReplacedTablets(catalog::CommitNumber floor);
  void RemoveOrphans(catalog::CommitNumber floor);
  void RemoveRecords(JournalPosition before, catalog::LogSequence log_start);

  PostgresPool& pool_;
  const Membership& membership_;
  store::Store& storage_;
  const NodeOptions& options_;
  std::jthread thread_;
};

}  // namespace fulmar::cluster
