#pragma once

#include <memory>
#include <string>

#include "base/elastic_pool.h"
#include "cluster/announcer.h"
#include "cluster/follower.h"

namespace fulmar::cluster {

// The callee answers with the journal's position once the write is visible. It refuses unless it is the writer in
// that term.
struct WriteRequest {
  static constexpr const char* kCall = "write";

  Term term = 0;
  uint64_t ticket = 0;
  std::string writes;
};

// Takes this server's writes to the writer. If that one dies, the journal tells whether a write was committed, and one
// that was not goes to the next writer. Thread-safe. It borrows its arguments.
class WriteRouter {
 public:
  WriteRouter(Membership& membership, Peers& peers, Journal& journal, Follower& follower, Announcer& announcer,
              const NodeOptions& options)
      : membership_(membership),
        peers_(peers),
        journal_(journal),
        follower_(follower),
        announcer_(announcer),
        options_(options) {}

  void Forward(std::string writes, table::Sharing::Done done);
  // Waits for there to be one. Throws kUnavailable after `deadline`.
  Member AwaitWriter(Clock::time_point deadline);

 private:
  struct Write;

  void Send(const std::shared_ptr<Write>& write, const Member& writer);
  void Recover(const std::shared_ptr<Write>& write, bool is_in_doubt);
  std::optional<JournalPosition> FindOutcome(const Write& write);
  void Finish(const std::shared_ptr<Write>& write, JournalPosition position);

  Membership& membership_;
  Peers& peers_;
  Journal& journal_;
  Follower& follower_;
  Announcer& announcer_;
  const NodeOptions& options_;
  ElasticPool recovering_;
};

}  // namespace fulmar::cluster
