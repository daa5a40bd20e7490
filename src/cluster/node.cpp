#include "cluster/node.h"

#include "base/authority.h"
#include "base/log.h"
#include "catalog/tablet_files.h"
#include "cluster/lookups.h"
#include "cluster/parts.h"
#include "cluster/postgres/schema.h"
#include "table/committer.h"

namespace fulmar::cluster {
namespace {

// Clocks may run at slightly different rates.
constexpr int kPercentOfLeaseTrusted = 95;
constexpr size_t kLeastThreadsInPool = 2;
// Several scans may read ahead at once.
constexpr uint64_t kScansAheadInCache = 4;
constexpr std::chrono::seconds kTimeToBeKnown{1};
constexpr std::chrono::milliseconds kDrainInterval{20};

Membership::Needs NeedsOf(Parts& parts) {
  const std::scoped_lock lock(parts.open_mutex);
  return {parts.tables != nullptr ? parts.tables->Catalog().OldestCommitInUse() : 0, parts.queries.Oldest()};
}

void NoteView(Parts& parts, const View& view, Clock::time_point renewed, Member::State state,
              std::vector<Term>& last_servers) {
  // Writers wait only for roots that have joined.
  const bool is_awaited = parts.options.roles.root && state != Member::State::kJoining;
  parts.follower.NoteHead(
      view.head, renewed,
      is_awaited ? renewed + parts.options.lease * kPercentOfLeaseTrusted / 100 : Clock::time_point());
  parts.follower.TrimHistory(0);
  parts.peers.ForgetLeavers(view);
  std::vector<Term> servers(view.data_servers.size());
  std::ranges::transform(view.data_servers, servers.begin(), &Member::term);
  parts.owns_all =
      servers.empty() || (servers.size() <= 2 && std::ranges::count(servers, parts.membership.OwnTerm()) > 0);
  if (std::exchange(last_servers, servers) != servers) ++parts.placement_version;
  const std::scoped_lock lock(parts.open_mutex);
  if (parts.on_view) parts.on_view(view);
}

}  // namespace

Node::Node(NodeOptions options) {
  if (std::filesystem::exists(options.scratch_folder / "catalog.db")) {
    throw Error(sqlstate::kInUse,
                "{} holds an embedded database, and a cluster's server needs a --data folder of its own; "
                "`fulmar migrate` moves a database into a cluster",
                options.scratch_folder.string());
  }
  SetUp set_up(options.catalog_url, options.storage_url);
  set_up.RequireCurrentCatalog();
  if (set_up.IsEmpty()) {
    set_up.Fill({.number = 1}, "", [](const SetUp::Add& add) {
      add(catalog::SchemaDefinition{.id = 1, .name = std::string(catalog::kDefaultSchema)});
    });
  }
  parts_ = std::make_unique<Parts>(std::move(options), set_up.storage, set_up.secret);
  Parts& parts = *parts_;
  parts.sharing = MakeSharing(parts);
  const size_t threads = std::max<size_t>(parts.options.threads, kLeastThreadsInPool);
  parts.urgent_work.emplace(Priority::kNormal, threads);
  parts.patient_work.emplace(Priority::kLow, threads);
  parts.waiting_work.emplace();
  parts.listener.emplace(parts.options.listen, parts.options.port, Credentials{set_up.secret, parts.options.tls},
                         std::bind_front(&Switchboard::Answer, &parts.switchboard), parts.traffic);
  Log(LogLevel::kInfo, "listening on {}://{}", parts.options.tls ? "grpc+tls" : "grpc",
      Authority(parts.options.listen, parts.listener->Port()));
  const auto on_beat = [&parts, servers = std::vector<Term>()](const View& view, Clock::time_point renewed,
                                                               Member::State state) mutable {
    NoteView(parts, view, renewed, state, servers);
  };
  parts.membership.Join(Authority(parts.options.advertise, parts.listener->Port()),
                        {[&parts] { return NeedsOf(parts); }, on_beat});
}

Node::~Node() {
  Close();
  parts_->membership.Leave();
  parts_->peers.Close();
}

const NodeOptions& Node::Options() const { return parts_->options; }

table::Sharing& Node::Sharing() const { return *parts_->sharing; }

void Node::Open(table::Tables& tables) {
  Parts& parts = *parts_;
  {
    const std::scoped_lock lock(parts.open_mutex);
    parts.tables = &tables;
  }
  if (const store::BlockCache* cache = parts.shared_store->Cache()) {
    const uint64_t bytes = std::min(cache->Limits().disk_bytes, cache->Limits().memory_bytes);
    tables.Catalog().Files().Prefetching().Start(bytes / kScansAheadInCache);
  }
  parts.follower.Start([&tables](JournalPosition position) { tables.Commits().Follow(position); });
  AnswerForTables(parts, tables);
  parts.membership.SetState(Member::State::kReady);
  if (parts.options.roles.compact) parts.collector.emplace(parts.pool, parts.membership, *parts.storage, parts.options);
  Log(LogLevel::kInfo, "joined the cluster as {} ({})", parts.membership.Self().name, parts.options.roles.Text());
}

bool Node::IsReady() const {
  return parts_->membership.IsMember() && parts_->membership.Self().state == Member::State::kReady;
}

void Node::WithLease(const std::string& name, const std::function<void()>& work) const {
  if (!parts_->membership.TryToLease(name)) throw Error(sqlstate::kConflict, "another server has the lease");
  try {
    work();
  } catch (const std::exception&) {
    parts_->membership.GiveUp(name);
    throw;
  }
  parts_->membership.GiveUp(name);
}

bool Node::OwnsAllTablets() const { return parts_->owns_all; }

catalog::TableSnapshot Node::FetchRows(const catalog::TableSnapshot& table, std::span<const format::Column* const> key,
                                       const std::function<void()>& check_cancelled) const {
  std::vector<Member> servers = parts_->membership.LastView()->data_servers;
  const Member self = parts_->membership.Self();
  if (servers.empty()) servers.push_back(self);
  return cluster::FetchRows(parts_->scheduler, self, servers, table, key, check_cancelled);
}

void Node::Drain(Clock::duration limit) {
  const Clock::time_point deadline = Clock::now() + limit;
  parts_->membership.SetState(Member::State::kDraining);
  const auto view = parts_->membership.LastView();
  const bool has_other_roots = std::ranges::any_of(view->members, [&](const Member& member) {
    return member.roles.root && member.term != parts_->membership.OwnTerm();
  });
  if (!parts_->options.roles.data || !has_other_roots) return;
  // The roots learn of it with their next renewal.
  const Clock::time_point known = Clock::now() + std::min<Clock::duration>(parts_->options.lease / 2, kTimeToBeKnown);
  while (Clock::now() < deadline && (Clock::now() < known || parts_->open_fragments > 0)) {
    std::this_thread::sleep_for(kDrainInterval);
  }
}

void Node::Close() {
  Parts& parts = *parts_;
  parts.collector.reset();
  parts.switchboard.Close();
  parts.follower.Stop();
  // The listener waits for the answers to the requests that it has taken.
  parts.listener.reset();
  parts.urgent_work.reset();
  parts.patient_work.reset();
  parts.waiting_work.reset();
  if (parts.tables != nullptr) parts.tables->Catalog().Files().Prefetching().Stop();
  const std::scoped_lock lock(parts.open_mutex);
  parts.tables = nullptr;
  parts.on_view = nullptr;
}

}  // namespace fulmar::cluster
