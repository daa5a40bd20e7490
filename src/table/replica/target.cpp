#include "table/replica/target.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "table/committer.h"

namespace fulmar::table::replica {
namespace {

constexpr std::chrono::hours kLongestSilence{1};

}  // namespace

Target::Target(Tables& tables, Committer& committer, Peers& peers)
    : tables_(tables), committer_(committer), peers_(peers), inbox_(*committer.Catalog()) {}

Identity Target::Answer(const Identify& /*request*/) const { return {peers_.OwnId(), incarnation_}; }

Followed Target::Answer(const Follow& request) {
  const std::scoped_lock lock(applying_mutex_);
  const Peer peer = Yield(request);
  if (request.standing.leads) Depose(request, peer.deposed_below);
  {
    const std::scoped_lock sessions(sessions_mutex_);
    std::erase_if(sessions_, [&](const auto& other) {
      return other.second.source == request.source && other.second.patterns == request.patterns;
    });
    sessions_.emplace(request.session, request);
  }
  last_heard_ = Clock::now();
  return {incarnation_, ListReplicas(request)};
}

Peer Target::Yield(const Follow& request) {
  Peer peer = peers_.Of(request.source);
  if (request.standing.leads && request.standing.term > peer.standing.term) {
    peer = {{.term = request.standing.term}};
    VisitObjects(*tables_.Latest(),
                 [&](const Object& object) { peer.deposed_below = std::max(peer.deposed_below, object.Id() + 1); });
  }
  if (peer.standing.leads) {
    throw Error(
        sqlstate::kWrongState,
        "the target has been promoted over this source; swap --from and --to to make the old primary its replica");
  }
  peer.standing.patterns = request.patterns;
  peers_.Set(request.source, peer);
  return peer;
}

// Makes replicas of the objects that the new primary took over, as they are. Their first deltas show what they had
// that it did not.
void Target::Depose(const Follow& request, catalog::ObjectId below) {
  const std::string database = peers_.OwnId();
  committer_.Mirror([&](catalog::Transaction& transaction) {
    Mirrored mirrored;
    VisitObjects(*transaction.Current(), [&](const Object& object) {
      const Name name = object.FullName();
      if (object.Id() >= below || object.Lineage().is_replica || !IsSelected(request.patterns, name) ||
          !IsSelected(request.standing.patterns, name)) {
        return;
      }
      const catalog::Lineage deposed{object.Origin(database), true, request.source, /*is_deposed=*/!name.name.empty()};
      mirrored.changes.push_back(object.With(object.Id(), deposed).Definition());
    });
    return mirrored;
  });
}

std::vector<Listed> Target::ListReplicas(const Follow& request) const {
  std::vector<Listed> replicas;
  VisitObjects(*tables_.Latest(), [&](const Object& object) {
    const catalog::Lineage& lineage = object.Lineage();
    const Name name = object.FullName();
    if ((!lineage.is_replica && !name.name.empty()) || !IsSelected(request.patterns, name)) return;
    const bool is_governed = Governs(request, lineage);
    Listed& listed = replicas.emplace_back(name, object.AsTable() != nullptr, is_governed, lineage.origin);
    if (lineage.is_deposed || (!is_governed && !name.name.empty())) return;
    listed.stamp = listed.is_table ? StoredPosition(tables_, object.Id()).value_or(Position()).stamp : object.Hash();
  });
  return replicas;
}

Follow Target::Following(uint64_t session) const {
  const std::scoped_lock lock(sessions_mutex_);
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) throw Error(kNoSession, "the target has ended the replicator's session");
  return found->second;
}

Needs Target::Answer(const Prepare& request) {
  const Follow following = Following(request.session);
  const auto snapshot = tables_.Latest();
  const FilesByOrigin own = FilesOf(*snapshot, request.names);
  Needs needs;
  std::set<Name> checked;
  for (const Prepare::File& file : request.files) {
    // Better now than after the copy.
    if (checked.insert(file.table).second && !following.may_overwrite) {
      const std::optional<Object> taken = Object::Find(*snapshot, file.table);
      if (taken && !taken->Lineage().is_replica) throw NameIsTaken(file.table);
    }
    if (own.contains(file.origin)) continue;
    if (auto location = inbox_.Expect(file)) needs.files.push_back({file.origin, std::move(*location)});
  }
  if (request.wants_probe && !needs.files.empty()) needs.probe = inbox_.PlaceProbe(request.files.front().table);
  return needs;
}

Nothing Target::Answer(const Adopt& request) {
  for (const std::string& origin : request.origins) inbox_.Adopt(origin);
  return {};
}

Applied Target::Answer(const Apply& request) {
  const std::string database = peers_.OwnId();
  const std::scoped_lock lock(applying_mutex_);
  const Follow following = Following(request.session);
  if (following.attachment != request.attachment) throw Error(kNoSession, "another replicator has taken over");
  std::optional<Plan> plan;
  try {
    committer_.Mirror([&](catalog::Transaction& transaction) {
      const Plan::Surroundings here{tables_, committer_.UnflushedTables(), inbox_, progress_, database, following};
      return std::move(plan.emplace(here, transaction, request.deltas).mirrored);
    });
  } catch (const Error& error) {
    // A whole delta mends whatever has made these go wrong.
    if (plan && error.State() == sqlstate::kInternal) {
      for (const auto& [table, progress] : plan->progress) progress_.erase(table);
    }
    throw;
  }
  if (!plan.value().applied.stale.empty()) return plan->applied;

  // A flush of its own may have followed already. It has then moved the buffer's start, or no row.
  const auto snapshot = tables_.Latest();
  for (auto& [table, progress] : plan->progress) {
    progress.stored = snapshot->TableOf(table)->Stored();
    progress_.insert_or_assign(table, std::move(progress));
  }
  for (const catalog::ObjectId object : plan->gone) progress_.erase(object);
  std::vector<Name> names(request.deltas.size());
  std::ranges::transform(request.deltas, names.begin(), &Delta::name);
  inbox_.Forget(names);
  for (const std::string& note : plan->applied.notes) Log(LogLevel::kWarning, "{}", note);
  return plan->applied;
}

Identity Target::Answer(const Report& request) {
  last_heard_ = Clock::now();
  const bool was_promoted = !request.source_database.empty() && peers_.Of(request.source_database).standing.leads;
  if (was_promoted) throw Error(kNoSession, "the target has been promoted");
  reports_.Add(request);
  return Answer(Identify());
}

Promoted Target::Answer(const Promote& /*request*/) {
  const std::scoped_lock lock(applying_mutex_);
  Promoted promoted;
  std::set<std::string> sources;
  VisitObjects(*tables_.Latest(), [&](const Object& object) {
    if (object.Lineage().is_replica) sources.insert(object.Lineage().source);
  });
  if (sources.empty() && peers_.All().empty()) throw Error(sqlstate::kWrongState, "this server is not a replica");
  // The old sources are shut out before any table takes a write. After a crash between the two, promote again.
  for (const std::string& source : sources) {
    Peer peer = peers_.Of(source);
    peer.standing.term += std::exchange(peer.standing.leads, true) ? 0 : 1;
    peers_.Set(source, peer);
    std::ranges::move(reports_.End(source), std::back_inserter(promoted.behind));
    const std::scoped_lock sessions(sessions_mutex_);
    std::erase_if(sessions_, [&](const auto& session) { return session.second.source == source; });
  }
  committer_.Mirror([&](catalog::Transaction& transaction) {
    Mirrored mirrored;
    VisitObjects(*transaction.Current(), [&](const Object& object) {
      const catalog::Lineage& lineage = object.Lineage();
      if (!lineage.is_replica) return;
      mirrored.changes.push_back(
          object.With(object.Id(), {.origin = lineage.origin, .source = lineage.source}).Definition());
      promoted.tables += object.AsTable() != nullptr ? 1 : 0;
    });
    return mirrored;
  });
  progress_.clear();
  inbox_.ForgetAll();
  return promoted;
}

void Target::Expire() {
  if (Clock::now() - last_heard_.load() > kLongestSilence) inbox_.ForgetAll();
}

}  // namespace fulmar::table::replica
