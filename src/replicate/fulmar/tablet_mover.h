#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "replicate/fulmar/connection.h"

namespace fulmar::replicate {

// Brings the tablets of a group to the target: store to store if the replicator reaches both, and otherwise from one
// server to the other. It borrows its arguments. Thread-safe.
class TabletMover {
 public:
  struct Missing {
    struct File {
      const replica::Delta::Tablet* tablet = nullptr;
      std::string target;
    };

    std::vector<File> files;
    uint64_t bytes = 0;
  };

  TabletMover(ServerClient& source, ServerClient& target, const RouteOptions& options);

  // It borrows from `group`.
  Missing FindMissing(uint64_t session, const replica::Group& group);
  // On return they are durable in the target's store, and have been checked.
  void Move(uint64_t session, const Missing& missing);
  // For when either server may have changed.
  void ForgetReach();

 private:
  enum class Reach : uint8_t { kUnknown, kStores, kServers };

  bool Reaches(const std::string& location);
  void CopyDirectly(const Missing& missing);
  void Relay(uint64_t session, const replica::Delta::Tablet& tablet);

  ServerClient& source_;
  ServerClient& target_;
  const RouteOptions& options_;
  std::atomic<Reach> reach_ = Reach::kUnknown;
};

}  // namespace fulmar::replicate
