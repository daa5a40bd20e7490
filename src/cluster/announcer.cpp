#include "cluster/announcer.h"

#include <set>

#include "base/log.h"
#include "base/struct_codec.h"

namespace fulmar::cluster {
namespace {

constexpr size_t kMostSentBytes = size_t{16} << 20;
constexpr std::chrono::milliseconds kRetryDelay{50};

}  // namespace

struct Announcer::Acknowledgements {
  std::mutex mutex;
  std::condition_variable changed;
  std::set<Term> answered;
  std::set<Term> failed;
};

Announcer::Announcer(const Membership& membership, Peers& peers, const NodeOptions& options)
    : membership_(membership),
      peers_(peers),
      options_(options),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Announcer::Announce(const Entry& entry) {
  const std::scoped_lock lock(mutex_);
  news_.position = std::max(news_.position, entry.Position());
  news_bytes_ += entry.Bytes();
  if (news_bytes_ <= kMostSentBytes) news_.entries.push_back(entry);
  has_work_.notify_one();
}

void Announcer::Announce(JournalPosition position) {
  const std::scoped_lock lock(mutex_);
  news_.position = std::max(news_.position, position);
  has_work_.notify_one();
}

void Announcer::WhenVisible(std::function<void()> then) {
  const std::scoped_lock lock(mutex_);
  callbacks_.push_back(std::move(then));
  has_work_.notify_one();
}

void Announcer::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [&] { return news_.position > 0 || !callbacks_.empty(); })) {
    const Announcement news = std::exchange(news_, {});
    const auto callbacks = std::exchange(callbacks_, {});
    news_bytes_ = 0;
    lock.unlock();
    if (news.position > 0) Deliver(news);
    for (const auto& then : callbacks) then();
    lock.lock();
  }
}

// The members are read after the commit, so a root that is not among them will read the journal's head after it too.
void Announcer::Deliver(const Announcement& news) {
  Clock::duration longest_lease = options_.lease;
  for (const Member& member : membership_.LastView()->members) {
    longest_lease = std::max<Clock::duration>(longest_lease, 2 * member.lease_left);
  }
  std::optional<View> view;
  for (const Clock::time_point all_lapsed = Clock::now() + longest_lease; !view;) {
    try {
      view = membership_.ReadView();
    } catch (const Error&) {
      if (Clock::now() > all_lapsed) return;
      std::this_thread::sleep_for(kRetryDelay);
    }
  }
  const auto heard = std::make_shared<Acknowledgements>();
  const std::string body = EncodeFields(news);
  std::vector<Member> roots;
  for (const Member& member : view->members) {
    if (member.state == Member::State::kJoining) continue;
    if (member.roles.root) roots.push_back(member);
    Send(member, member.term == membership_.OwnTerm() ? EncodeFields(Announcement{news.position}) : body, heard);
  }
  AwaitRoots(heard, std::move(roots), news.position);
}

void Announcer::AwaitRoots(const std::shared_ptr<Acknowledgements>& heard, std::vector<Member> roots,
                           JournalPosition position) {
  for (const Clock::time_point start = Clock::now();;) {
    const auto is_settled = [&](const Member& root) {
      return heard->answered.contains(root.term) || Clock::now() >= start + root.lease_left;
    };
    std::unique_lock lock(heard->mutex);
    if (heard->changed.wait_for(lock, kRetryDelay, [&] { return std::ranges::all_of(roots, is_settled); })) return;
    std::erase_if(roots, is_settled);
    const std::set<Term> failed = std::exchange(heard->failed, {});
    lock.unlock();
    if (failed.empty()) continue;
    try {
      std::erase_if(roots, [view = membership_.ReadView()](const Member& root) { return !view.Find(root.term); });
    } catch (const Error& error) {
      Log(LogLevel::kDebug, "{}", error.what());
    }
    for (const Member& root : roots) {
      if (failed.contains(root.term)) Send(root, EncodeFields(Announcement{position}), heard);
    }
  }
}

void Announcer::Send(const Member& server, std::string body, const std::shared_ptr<Acknowledgements>& heard) {
  peers_.Ask(server, Lane::kControl, Announcement::kCall, std::move(body),
             [heard, term = server.term](const std::string& /*answer*/, const std::exception_ptr& failure) {
               const std::scoped_lock lock(heard->mutex);
               (failure ? heard->failed : heard->answered).insert(term);
               heard->changed.notify_one();
             });
}

}  // namespace fulmar::cluster
