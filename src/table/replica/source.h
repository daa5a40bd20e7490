#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "base/shared_bytes.h"
#include "table/replica/messages.h"
#include "table/replica/peers.h"
#include "table/replica/session.h"

namespace fulmar::table {
class Committer;
class Tables;
}  // namespace fulmar::table

namespace fulmar::table::replica {

// A database as the source of its replicas. It keeps nothing on disk for them: a session that it has lost costs the
// replicator a comparison. It borrows its arguments. Thread-safe.
class Source {
 public:
  Source(Tables& tables, Committer& committer, Peers& peers);
  ~Source();

  Opened Answer(const Open& request);
  Nothing Answer(const Tie& request);
  News Answer(const Poll& request);
  std::vector<Group> Answer(const Offer& request);
  SharedBytes Answer(const Read& request);

  // Ends the sessions that have been silent for too long, and lets go of their files.
  void Expire();

 private:
  void Note(const catalog::Snapshot& before, const std::shared_ptr<const catalog::Snapshot>& after,
            const Effects& effects);
  // Both need the mutex. What the second leaves in `released` must outlive the lock.
  Session& Find(uint64_t session);
  Session& Settle(const Ledger& ledger, Session::Files& released);
  std::map<catalog::TableId, Session::Marks> MarksOfWholeTables(const Offer& request);
  Delta MakeDelta(const catalog::Snapshot& snapshot, Session::Member& member, Session::Marks marks,
                  Session::Files& files);

  Tables& tables_;
  Committer& committer_;
  Peers& peers_;

  std::mutex mutex_;
  std::condition_variable has_news_;
  // The sessions know of all commits up to this one, and of no later one. Null while there has been no session.
  std::shared_ptr<const catalog::Snapshot> snapshot_;
  std::map<uint64_t, std::unique_ptr<Session>> sessions_;
};

}  // namespace fulmar::table::replica
