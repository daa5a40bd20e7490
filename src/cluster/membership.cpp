#include "cluster/membership.h"

#include <map>

#include "base/log.h"

namespace fulmar::cluster {
namespace {

constexpr int kBeatsInLease = 5;
// So that a server which joins soon gets work.
constexpr std::chrono::milliseconds kLongestBetweenBeats{500};
constexpr std::chrono::milliseconds kShortestAfterFailure{50};

constexpr const char* kReadView = R"(
  SELECT last_commit + last_record, (SELECT last_value FROM fulmar.terms),
         (SELECT holder FROM fulmar.leases WHERE name = 'writer'), term, name, address, roles, state,
         greatest(0, extract(epoch FROM fulmar.lease_left(node)) * 1e6)::bigint, oldest_query
  FROM fulmar.head LEFT JOIN fulmar.nodes node ON true ORDER BY term)";

constexpr const char* kTakeLease = R"(
  INSERT INTO fulmar.leases SELECT $1, term FROM fulmar.nodes node WHERE term = $2 AND fulmar.is_live(node)
  FOR KEY SHARE ON CONFLICT (name) DO UPDATE SET holder = $2 WHERE leases.holder = $2 RETURNING 1)";

// `has_lapsed` tells whether the catalog still lists one whose lease has passed.
View ViewOf(const PostgresRows& rows, bool& has_lapsed) {
  View view{.writer = rows.Number(0, 2), .last_term = rows.Number(0, 1), .head = rows.Number(0, 0)};
  std::map<std::string, Member> data_servers;
  for (size_t row = 0; row < rows.Count() && rows.Number(row, 3) != 0; ++row) {
    const Member member{rows.Number(row, 3),
                        rows.Bytes(row, 4),
                        rows.Bytes(row, 5),
                        Roles::Parse(rows.Bytes(row, 6)),
                        static_cast<Member::State>(rows.Number(row, 7)),
                        std::chrono::microseconds(rows.Number(row, 8)),
                        rows.Number(row, 9)};
    has_lapsed |= member.lease_left.count() == 0;
    if (member.lease_left.count() == 0) continue;
    view.members.push_back(member);
    // A server that was killed is listed beside the one that has taken its name.
    if (member.roles.data && member.state == Member::State::kReady) data_servers[member.name] = member;
  }
  for (auto& [name, member] : data_servers) view.data_servers.push_back(std::move(member));
  if (view.Find(view.writer) == nullptr) view.writer = 0;
  return view;
}

}  // namespace

void Membership::Join(std::string address, Hooks hooks) {
  address_ = std::move(address);
  hooks_ = std::move(hooks);
  Beat();
  thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

Member Membership::Self() const {
  return {term_, options_.name.empty() ? address_ : options_.name, address_, options_.roles, state_};
}

void Membership::SetState(Member::State state) {
  state_ = state;
  TryBeat();
}

void Membership::Leave() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  thread_.join();
  holds_until_ = Clock::time_point();
  try {
    pool_.Run("DELETE FROM fulmar.nodes WHERE term = $1", {term_.load()});
  } catch (const Error& error) {
    Log(LogLevel::kWarning, "the other servers must wait for this one's lease to pass: {}", error.what());
  }
}

void Membership::Hurry() {
  const std::scoped_lock lock(mutex_);
  is_hurried_ = true;
  hurried_.notify_one();
}

std::string Membership::Failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

View Membership::ReadView() const {
  bool has_lapsed = false;
  return ViewOf(pool_.Run(kReadView), has_lapsed);
}

bool Membership::HasGone(Term term) const {
  return pool_.Run("SELECT FROM fulmar.nodes WHERE term = $1", {term}).Count() == 0;
}

bool Membership::TryToLease(const std::string& name) const {
  return pool_.Run(kTakeLease, {name, term_.load()}).Count() > 0;
}

void Membership::GiveUp(const std::string& name) const {
  pool_.Run("DELETE FROM fulmar.leases WHERE name = $1 AND holder = $2", {name, term_.load()});
}

void Membership::Run(const std::stop_token& stop) {
  const auto interval = std::min(options_.lease / kBeatsInLease, kLongestBetweenBeats);
  for (std::unique_lock lock(mutex_);;) {
    if (!failure_.empty()) hurried_.wait_for(lock, stop, kShortestAfterFailure, [] { return false; });
    hurried_.wait_for(lock, stop, interval, [&] { return std::exchange(is_hurried_, false); });
    if (stop.stop_requested()) return;
    lock.unlock();
    TryBeat();
    lock.lock();
  }
}

void Membership::TryBeat() {
  std::string failure;
  try {
    Beat();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  const std::scoped_lock lock(mutex_);
  if (failure_.empty() && !failure.empty()) Log(LogLevel::kWarning, "can't renew the lease: {}", failure);
  failure_ = std::move(failure);
}

void Membership::Beat() {
  const std::scoped_lock lock(beating_);
  if (!session_) session_ = pool_.Connect();
  try {
    const Clock::time_point renewed = Clock::now();
    const Member::State state = state_;
    Renew(hooks_.needs(), state);
    holds_until_ = renewed + options_.lease;
    bool has_lapsed = false;
    View view = ViewOf(session_->Run(kReadView), has_lapsed);
    if (has_lapsed) session_->Run("SELECT fulmar.evict()");
    if (view.writer == 0 && options_.roles.ingest && state == Member::State::kReady &&
        session_->Run(kTakeLease, {"writer", term_.load()}).Count() > 0) {
      view.writer = term_;
      Log(LogLevel::kInfo, "writing the cluster's log in term {}", view.writer);
    }
    view_ = std::make_shared<const View>(view);
    hooks_.on_beat(view, renewed, state);
  } catch (const Error&) {
    session_.reset();
    throw;
  }
}

void Membership::Renew(const Needs& needs, Member::State state) {
  const auto number = static_cast<int>(state);
  const char* const renew = R"(
    UPDATE fulmar.nodes node SET renewed = clock_timestamp(), state = $2, oldest_commit = $3, oldest_query = $4
    WHERE term = $1 AND fulmar.is_live(node) RETURNING 1)";
  if (session_->Run(renew, {term_.load(), number, needs.oldest_commit, needs.oldest_query}).Count() > 0) return;
  if (term_ != 0) Log(LogLevel::kWarning, "the lease of term {} has passed; joining the cluster again", term_.load());
  const char* const join = R"(
    WITH earlier AS (DELETE FROM fulmar.nodes WHERE session_name = $1)
    INSERT INTO fulmar.nodes VALUES (DEFAULT, $1, $2, $3, $4, $5, $6 * interval '1 ms', clock_timestamp(), $7, $8)
    RETURNING term)";
  term_ = session_
              ->Run(join, {pool_.SessionName(), Self().name, address_, options_.roles.Text(), number,
                           options_.lease.count(), needs.oldest_commit, needs.oldest_query})
              .Number(0, 0);
}

}  // namespace fulmar::cluster
