#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "table/replica/inbox.h"
#include "table/replica/messages.h"
#include "table/replica/peers.h"
#include "table/replica/plan.h"
#include "table/replica/reports.h"

namespace fulmar::table {
class Committer;
}

namespace fulmar::table::replica {

// A database as the target of replicators. It borrows its arguments. Thread-safe.
class Target {
 public:
  Target(Tables& tables, Committer& committer, Peers& peers);

  Identity Answer(const Identify& request) const;
  Followed Answer(const Follow& request);
  Needs Answer(const Prepare& request);
  void Stage(const std::string& origin, std::string_view bytes) { inbox_.Stage(origin, bytes); }
  Nothing Answer(const Adopt& request);
  Applied Answer(const Apply& request);
  Identity Answer(const Report& request);
  Promoted Answer(const Promote& request);

  std::vector<ReplicaRow> Rows(const catalog::Snapshot& snapshot) const { return reports_.Rows(tables_, snapshot); }
  // Removes the tablets that arrived for replicators which have long been silent.
  void Expire();

 private:
  using Clock = std::chrono::steady_clock;

  Peer Yield(const Follow& request);
  void Depose(const Follow& request, catalog::ObjectId below);
  std::vector<Listed> ListReplicas(const Follow& request) const;
  Follow Following(uint64_t session) const;

  Tables& tables_;
  Committer& committer_;
  Peers& peers_;
  const uint64_t incarnation_ = RandomId();
  Inbox inbox_;
  Reports reports_;
  std::atomic<Clock::time_point> last_heard_ = Clock::now();

  // Held by the calls that change replicas.
  std::mutex applying_mutex_;
  ProgressByTable progress_;
  mutable std::mutex sessions_mutex_;
  std::map<uint64_t, Follow> sessions_;
};

}  // namespace fulmar::table::replica
