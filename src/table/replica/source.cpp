#include "table/replica/source.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/log.h"
#include "catalog/change_codec.h"
#include "catalog/metadata_store.h"
#include "table/committer.h"
#include "table/replica/objects.h"

namespace fulmar::table::replica {
namespace {

constexpr std::chrono::minutes kLongestSilence{10};
constexpr std::chrono::seconds kLongestPoll{1};
constexpr size_t kMostSessions = 64;
constexpr size_t kMostWaitingMarks = 1'000'000;

using Sessions = std::map<uint64_t, std::unique_ptr<Session>>;

// The caller lets go of them outside its lock, since that may remove files.
template <typename Predicate>
Sessions TakeIf(Sessions& sessions, Predicate must_end) {
  Sessions ended;
  for (auto session = sessions.begin(); session != sessions.end();) {
    const auto candidate = session++;
    if (must_end(*candidate->second)) ended.insert(sessions.extract(candidate));
  }
  return ended;
}

}  // namespace

Source::Source(Tables& tables, Committer& committer, Peers& peers)
    : tables_(tables), committer_(committer), peers_(peers) {}

Source::~Source() {
  committer_.RunOnOwnThread([&] { committer_.Observe(nullptr); });
}

Opened Source::Answer(const Open& request) {
  // In a cluster, other servers may have acknowledged commits that this one has yet to apply.
  if (tables_.Shared() != nullptr) tables_.Shared()->AwaitFresh();
  Opened opened{peers_.OwnId(), peers_.Of(request.target).standing};
  if (opened.source == request.target) {
    throw Error(sqlstate::kBadParameter,
                "the source and the target are one database; if one data folder is a copy of the other, stop its "
                "server and remove its replication.json");
  }
  Sessions replaced;
  Session::Files released;
  std::shared_ptr<const catalog::Snapshot> snapshot;
  committer_.RunOnOwnThread([&] {
    const std::scoped_lock lock(mutex_);
    const auto is_alike = [&](const Session& session) {
      return session.target == request.target && session.patterns == request.patterns;
    };
    replaced =
        TakeIf(sessions_, [&](const Session& other) { return is_alike(other) != (other.id == request.session); });
    opened.session = request.session;
    if (!sessions_.contains(opened.session)) {
      if (sessions_.size() >= kMostSessions) {
        throw Error(sqlstate::kLimitExceeded, "the source has {} replicators already", kMostSessions);
      }
      auto session = std::make_unique<Session>(request.target, request.patterns);
      opened.session = session->id;
      sessions_.emplace(opened.session, std::move(session));
    }
    released = Find(opened.session).Attach();
    opened.attachment = Find(opened.session).attachment;
    snapshot = snapshot_ = tables_.Latest();
    committer_.Observe(std::bind_front(&Source::Note, this));
  });
  opened.objects = ListObjects(opened.source, *snapshot, request.patterns);
  return opened;
}

void Source::Note(const catalog::Snapshot& before, const std::shared_ptr<const catalog::Snapshot>& after,
                  const Effects& effects) {
  Sessions ended;
  const std::scoped_lock lock(mutex_);
  snapshot_ = after;
  ended = TakeIf(sessions_, [&](Session& session) {
    try {
      session.Note(before, *after, effects);
      return session.MarkCount() > kMostWaitingMarks;
    } catch (const std::bad_alloc&) {
      return true;
    }
  });
  has_news_.notify_all();
}

void Source::Expire() {
  Sessions ended;
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  ended = TakeIf(sessions_, [&](const Session& session) { return now - session.last_heard > kLongestSilence; });
  for (const auto& [id, session] : ended) Log(LogLevel::kWarning, "the replica {} has gone silent", session->target);
}

Session& Source::Find(uint64_t session) {
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) throw Error(kNoSession, "the source has ended the replicator's session");
  return *found->second;
}

Session& Source::Settle(const Ledger& ledger, Session::Files& released) {
  Session& session = Find(ledger.session);
  if (session.attachment != ledger.attachment) throw Error(kNoSession, "another replicator has taken over");
  std::ranges::move(session.Settle(ledger), std::back_inserter(released));
  return session;
}

Nothing Source::Answer(const Tie& request) {
  Session::Files released;
  const std::scoped_lock lock(mutex_);
  Settle(request.ledger, released).Tie(request.names);
  return {};
}

News Source::Answer(const Poll& request) {
  Session::Files released;
  std::unique_lock lock(mutex_);
  Settle(request.ledger, released);
  if (request.waits) {
    has_news_.wait_for(lock, kLongestPoll, [&] { return Find(request.ledger.session).HasNews(request.after); });
  }
  return Settle(request.ledger, released).NewsAfter(request.after);
}

// Marks are not in snapshots. These are read before the offer's snapshot is taken, and the session has any later ones.
std::map<catalog::TableId, Session::Marks> Source::MarksOfWholeTables(const Offer& request) {
  Session::Files released;
  std::unique_lock lock(mutex_);
  const std::vector<catalog::TableId> whole = Settle(request.ledger, released).WholeTables(request.names, *snapshot_);
  lock.unlock();
  std::map<catalog::TableId, Session::Marks> all;
  for (const catalog::TableId table : whole) {
    const auto add = [&marks = all[table]](const catalog::Mark& mark) {
      if (IsReplicated(mark)) marks.try_emplace(mark.name, mark);
    };
    // A flush stores a mark before it forgets it, so this order misses none.
    std::ranges::for_each(committer_.UnflushedTables().Marks(table), add);
    tables_.Catalog().Metadata().VisitMarks(table, add);
  }
  // A commit whose mark was just read may not have reached the session yet.
  if (!whole.empty()) committer_.RunOnOwnThread([] {});
  return all;
}

std::vector<Group> Source::Answer(const Offer& request) {
  std::map<catalog::TableId, Session::Marks> stored_marks = MarksOfWholeTables(request);
  Session::Files files;
  Session::Files released;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const catalog::Snapshot> snapshot = snapshot_;
  std::vector<Session::Taken> taken = Settle(request.ledger, released).Take(request.offer, request.names, *snapshot);
  lock.unlock();

  const auto lacks_marks = [&](const Session::Member& member) {
    return member.table != 0 && member.old->token == 0 && !stored_marks.contains(member.table);
  };
  std::vector<Group> groups;
  for (Session::Taken& each : taken) {
    Group& group = groups.emplace_back();
    const bool can_be_made = !each.is_busy && std::ranges::none_of(each.members, lacks_marks);
    for (Session::Member& member : each.members) {
      group.names.push_back(member.name);
      if (can_be_made)
        group.deltas.push_back(MakeDelta(*snapshot, member, std::move(stored_marks[member.table]), files));
    }
  }
  lock.lock();
  Settle(request.ledger, released).Hold(request.offer, taken, files);
  lock.unlock();
  return groups;
}

Delta Source::MakeDelta(const catalog::Snapshot& snapshot, Session::Member& member, Session::Marks marks,
                        Session::Files& files) {
  const std::optional<Object> object = Object::Find(snapshot, member.name);
  if (!object) return {member.name};
  const std::string database = peers_.OwnId();
  Delta delta{object->FullName(), object->Origin(database), catalog::EncodeChange(object->Definition())};
  if (member.table == 0) return delta;

  const catalog::TableSnapshot& table = *snapshot.TableOf(member.table);
  member.next = std::make_shared<const Base>(table, member.token, *member.old);
  delta.base = member.old->token;
  delta.token = member.token;
  delta.position = PositionOf(database, snapshot, table, object->Hash());
  if (delta.base == 0) delta.fork = StoredPosition(tables_, member.table);
  for (const auto& [name, mark] : member.marks) marks.insert_or_assign(name, mark);
  const auto values = marks | std::views::values;
  Compare(*member.old, *member.next, table, {values.begin(), values.end()}, tables_.Catalog(), delta, files);
  return delta;
}

SharedBytes Source::Answer(const Read& request) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<catalog::TabletFile> file = Find(request.session).FindFile(request.origin);
  lock.unlock();
  if (!file) throw Error(kNoSession, "the source no longer offers a tablet");
  return tables_.Catalog().Files().Store().Read(file->Name());
}

}  // namespace fulmar::table::replica
