#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "cli/server_url.h"
#include "cli/yarn_transfer.h"
#include "replicate/status.h"

namespace fulmar::cli {

// One call of `fulmar replicate`.
struct ReplicateCall {
  ServerUrl source;
  ServerUrl target;
  // But for its ends, `selects`, `transfers` and `stop`.
  replicate::RouteOptions route;
  replicate::ServiceOptions service;
  // A folder, or a postgresql:// URL.
  std::string state;
  double bytes_per_second = 0;
  copy::yarn::Properties properties;
  bool uses_yarn = false;
};

// Runs the service whenever it holds the job log, and waits as a standby while another process does.
class Replicator {
 public:
  explicit Replicator(ReplicateCall call);

  // Returns on a stop or, with --once, when it has caught up.
  void Run(const std::stop_token& stop);
  // Prints each difference, and returns their number.
  uint64_t Verify(const std::stop_token& stop);
  // From any thread. After Run, it is as the service left it.
  replicate::Status Status() const;

 private:
  struct Term;

  bool HasSharedState() const;
  std::string Settings() const;
  replicate::RouteOptions OptionsFor(const std::stop_token& stop);
  std::unique_ptr<replicate::Route> MakeRoute(replicate::RouteOptions options) const;
  // Returns false at once if another process has the job log.
  bool Lead(const std::stop_token& stop);
  void SetTerm(std::shared_ptr<Term> term, std::string error);

  const ReplicateCall call_;
  std::optional<YarnTransfers> yarn_;
  mutable std::mutex mutex_;
  std::shared_ptr<Term> term_;
  std::string error_;
  bool has_reached_state_ = false;
};

}  // namespace fulmar::cli
