#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "replicate/fulmar/server_client.h"
#include "replicate/route.h"
#include "table/replica/messages.h"

namespace fulmar::replicate {

namespace replica = table::replica;

Job JobFor(const replica::Name& name);
replica::Name NameOf(const Job& job);

// One attachment of the replicator to a session of the source, and to the target. It borrows the clients. Thread-safe.
class Connection {
 public:
  // Compares the two sides, and adds a job for each difference to `jobs`. It goes on from an earlier connection's
  // `cursor` if the source still has that session.
  Connection(ServerClient& source, ServerClient& target, const RouteOptions& options, const std::string& cursor,
             std::vector<Job>& jobs);

  const std::string& SourceDatabase() const { return source_database_; }
  uint64_t Session() const { return ledger_.session; }
  uint64_t Attachment() const { return ledger_.attachment; }
  uint64_t TargetIncarnation() const { return target_incarnation_; }

  // These two are for one thread.
  std::vector<Job> Poll(bool waits);
  std::string Cursor() const { return fmt::format("{} {}", ledger_.session, last_news_); }

  // Deltas that the source keeps the files for, until this is destroyed. For one thread.
  class Offer {
   public:
    Offer(Connection& connection, std::vector<replica::Name> names);
    Offer(const Offer&) = delete;
    Offer& operator=(const Offer&) = delete;
    ~Offer();

    std::vector<replica::Group> groups;
    replica::Ledger::Settlement settlement;

   private:
    Connection& connection_;
  };

  // Set once it is of no more use.
  std::atomic<bool> is_lost = false;

 private:
  template <typename Request>
  Request::Answer CallWithLedger(Request request);
  void Settle(replica::Ledger::Settlement settlement);

  ServerClient& source_;
  std::string source_database_;
  uint64_t target_incarnation_ = 0;
  uint64_t last_news_ = 0;
  // Guards the ledger's offers and settlements.
  std::mutex mutex_;
  replica::Ledger ledger_;
};

}  // namespace fulmar::replicate
