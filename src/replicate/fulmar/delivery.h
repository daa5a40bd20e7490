#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <vector>

#include "replicate/fulmar/connection.h"
#include "replicate/fulmar/tablet_mover.h"

namespace fulmar::replicate {

// Runs one batch of jobs: asks the source for their deltas, moves the tablets, and has the target apply them. All
// groups that are ready go in one commit, so the target shows them as they were at one moment. It borrows its
// arguments. Not thread-safe.
class Delivery {
 public:
  Delivery(Work& work, Connection& connection, ServerClient& target, TabletMover& mover, Transfers& transfers);

  // Throws only if the connection is lost.
  void Run();

 private:
  // Both take a group's place in the offer.
  bool Stage(size_t group);
  void Apply(std::span<const size_t> groups);
  void ForEachJob(size_t group, const std::function<void(size_t job)>& rule);
  void Fail(size_t group, const Error& error);

  Work& work_;
  Connection& connection_;
  ServerClient& target_;
  TabletMover& mover_;
  Transfers& transfers_;
  std::multimap<replica::Name, size_t> jobs_;
  Connection::Offer offer_;
};

// Whether an error means that the replicator must connect again.
bool EndsConnection(const Error& error);

}  // namespace fulmar::replicate
