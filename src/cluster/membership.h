#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "cluster/member.h"
#include "cluster/postgres/pool.h"

namespace fulmar::cluster {

// This server's row among the cluster's members, which a thread renews. All of its leases last as long as that row. If
// the row lapses, the server joins again in a new term. Thread-safe. It borrows its arguments.
class Membership {
 public:
  // What the others need to know of this server's work.
  struct Needs {
    catalog::CommitNumber oldest_commit = 0;
    uint64_t oldest_query = 0;
  };
  struct Hooks {
    std::function<Needs()> needs;
    // The view was read after a renewal that was sent at `renewed`, in `state`.
    std::function<void(const View&, Clock::time_point renewed, Member::State state)> on_beat;
  };

  Membership(PostgresPool& pool, const NodeOptions& options) : pool_(pool), options_(options) {}
  ~Membership() { Leave(); }

  // Call it once. The hooks are called on one thread at a time, until Leave.
  void Join(std::string address, Hooks hooks);
  // The catalog has the state on return, if it can be reached.
  void SetState(Member::State state);
  void Leave();
  // Asks for a renewal now.
  void Hurry();

  Term OwnTerm() const { return term_; }
  Member Self() const;
  // Whether the last renewal still holds, as far as this server can tell.
  bool IsMember() const { return Clock::now() < holds_until_.load(); }
  std::shared_ptr<const View> LastView() const { return view_.load(); }
  View ReadView() const;
  // Whether the catalog no longer lists it, not even as lapsed.
  bool HasGone(Term term) const;
  // Why the last renewal failed. Empty if it did not.
  std::string Failure() const;

  // Takes the lease if no other server has it, and returns whether this one has it now.
  bool TryToLease(const std::string& name) const;
  void GiveUp(const std::string& name) const;

 private:
  void Run(const std::stop_token& stop);
  void TryBeat();
  void Beat();
  void Renew(const Needs& needs, Member::State state);

  PostgresPool& pool_;
  const NodeOptions& options_;
  std::string address_;
  Hooks hooks_;
  std::atomic<Term> term_ = 0;
  std::atomic<Member::State> state_ = Member::State::kJoining;
  std::atomic<Clock::time_point> holds_until_;
  std::atomic<std::shared_ptr<const View>> view_ = std::make_shared<const View>();

  // Held for a beat. Renewals have a session of their own, so that they never wait in line.
  std::mutex beating_;
  std::unique_ptr<PostgresConnection> session_;

  mutable std::mutex mutex_;
  std::condition_variable_any hurried_;
  bool is_hurried_ = false;
  std::string failure_;
  std::jthread thread_;
};

}  // namespace fulmar::cluster
