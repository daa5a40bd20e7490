#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <stop_token>

#include "catalog/snapshot.h"
#include "cluster/rpc/switchboard.h"
#include "sql/distributed/held_output.h"
#include "sql/session/instance.h"

namespace fulmar::cluster {
struct Parts;
}

namespace fulmar::sql::distributed {

// Runs the fragments that roots send, and holds their rows until the root releases them, ends the query or leaves the
// cluster. Every server has one, since a root runs what is too small to send out. Thread-safe. It answers calls from
// its construction until the node is closed.
class Worker {
 public:
  explicit Worker(const Instance& instance);

  cluster::Parts& Parts() const { return parts_; }
  // Where a root's queries wait for their stages.
  ElasticPool& Coordinators() { return coordinators_; }
  // Null if it is not held.
  std::shared_ptr<const HeldOutput> Find(const FragmentKey& key) const;
  // Cancels all fragments, and refuses later ones.
  void Stop();

 private:
  // One that has been stopped only keeps out a request that its release has overtaken.
  struct Task {
    std::stop_source stop;
    std::shared_ptr<const HeldOutput> output;
  };
  using Tasks = std::map<FragmentKey, Task>;

  void Accept(const std::string& body, cluster::Reply reply);
  std::string Run(const FragmentRequest& request, const std::stop_token& stop);
  std::shared_ptr<const catalog::Snapshot> KeepSnapshot(const FragmentKey& key, cluster::JournalPosition position);
  void SendRows(const BucketAddress& address, const cluster::Listener::Send& send) const;
  void Release(const FragmentKey& key);
  void ForgetEndedQueries(const cluster::View& view);
  void End(const FragmentKey& key);
  // Needs the mutex.
  Tasks::iterator End(Tasks::iterator task);

  const Instance& instance_;
  cluster::Parts& parts_;
  mutable std::mutex mutex_;
  Tasks tasks_;
  // By the key of no fragment. A query's later stages need its snapshot, however many commits there are meanwhile.
  std::map<FragmentKey, std::shared_ptr<const catalog::Snapshot>> snapshots_;
  bool is_stopped_ = false;
  ElasticPool coordinators_;
};

}  // namespace fulmar::sql::distributed
