#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "cluster/rpc/peers.h"

namespace fulmar::cluster {

struct Request {
  Member server;
  std::string body;
  // The caller's name for it.
  uint64_t id = 0;
};

// Work that gives the same result wherever it is done.
struct Job {
  Request first;
  // Requests that together do the same without these servers, or none if there is no such way. A backup is only worth
  // sending to another data server.
  std::function<std::vector<Request>(const std::set<Term>& avoided, bool is_backup)> instead;
};

struct Round {
  std::string call;
  Lane lane = Lane::kLowPriority;
  // Rounds of one kind take about as long as each other.
  uint64_t kind = 0;
  bool sends_backups = true;
  // Called every few milliseconds. It throws to end the round.
  std::function<void()> check_cancelled = [] {};
  // Told of each request whose answer is no longer wanted.
  std::function<void(const Request&)> abandon = [](const Request& /*request*/) {};
};

struct Answer {
  Request request;
  std::string body;
};

struct RoundOutcome {
  // For each job, the answers of one complete way of doing it.
  std::vector<std::vector<Answer>> answers;
  uint64_t backups = 0;
  uint64_t retries = 0;
  uint64_t request_bytes = 0;
};

// Sends a root's jobs to data servers, and keeps slow and dead ones from holding them up. Thread-safe. It borrows its
// arguments.
class Scheduler {
 public:
  struct Counts {
    std::atomic<uint64_t> jobs = 0;
    std::atomic<uint64_t> backups = 0;
    std::atomic<uint64_t> backups_won = 0;
    std::atomic<uint64_t> retries = 0;
    std::atomic<uint64_t> demotions = 0;
  };

  Scheduler(const Membership& membership, Peers& peers) : membership_(membership), peers_(peers) {}

  // The data servers, but for those that have lately been slow or out of reach.
  std::vector<Member> DataServers() const;
  bool IsDemoted(Term server) const;
  void NoteUnreachable(Term server);

  // Returns once every job is done. Throws the first failure that another server would not mend.
  RoundOutcome Run(const Round& round, std::vector<Job> jobs);

  const Counts& Count() const { return counts_; }

 private:
  class Running;

  struct Standing {
    // The share of its recent requests that a backup has overtaken.
    double slowness = 0;
    Clock::time_point demoted_until;
  };

  // After how long a request of this kind is slow, if enough have been seen.
  std::optional<Clock::duration> SlowAfter(uint64_t kind) const;
  void NoteAnswer(uint64_t kind, Term server, Clock::duration time);
  void NoteOvertaken(const Member& server);

  const Membership& membership_;
  Peers& peers_;
  Counts counts_;
  mutable std::mutex mutex_;
  std::map<uint64_t, std::deque<Clock::duration>> times_;
  std::map<Term, Standing> standings_;
};

}  // namespace fulmar::cluster
