#include <cstdlib>

#include "base/log.h"
#include "base/struct_codec.h"
#include "cluster/lookups.h"
#include "cluster/parts.h"
#include "cluster/postgres/metadata.h"
#include "table/committer.h"
#include "table/forwarded_writes.h"
#include "table/replica/ends.h"
#include "table/replica/messages.h"

// Both sides of the calls that keep the servers' tables in step.
namespace fulmar::cluster {
namespace {

constexpr std::chrono::seconds kLongestReading{1};
constexpr std::chrono::minutes kLongestReplicationCall{10};
constexpr const char* kMovesCall = "moves";

struct JournalRequest {
  static constexpr const char* kCall = "journal";

  JournalPosition first = 0;
  JournalPosition last = 0;
};

struct ReplicationRequest {
  static constexpr const char* kCall = "replication";

  std::string call;
  std::string body;
};

class SharedLog final : public table::RecordLog {
 public:
  SharedLog(Journal& journal, const catalog::Catalog& catalog) : journal_(journal), catalog_(catalog) {}

  catalog::LogSequence Last() const override { return catalog_.Latest()->Sequence(); }
  uint64_t Bytes() const override { return journal_.LogBytes(); }
  void Append(std::string_view record) override { journal_.Append(*catalog_.Latest(), record); }
  // The next turn shows whether a record that failed was appended.
  void Repair() override {}
  void Trim(catalog::LogSequence start) override { journal_.TrimLog(start); }
  void Verify(catalog::LogSequence start) const override {
    journal_.VisitRecords(start, Last(), [](catalog::LogSequence /*sequence*/, std::string_view /*record*/) {});
  }

 private:
  Journal& journal_;
  const catalog::Catalog& catalog_;
};

class ClusterSharing final : public table::Sharing {
 public:
  explicit ClusterSharing(Parts& parts) : parts_(parts) {}

  std::shared_ptr<catalog::Catalog> OpenCatalog(const catalog::Catalog::Replay& replay) override {
    auto metadata = std::make_unique<PostgresMetadata>(parts_.pool, parts_.journal, parts_.membership);
    PostgresMetadata& loading = *metadata;
    auto opened = std::make_shared<catalog::Catalog>(std::move(metadata), parts_.shared_store, nullptr, replay);
    loading.FinishLoading();
    return opened;
  }

  std::unique_ptr<table::RecordLog> OpenLog(const catalog::Catalog& catalog, const catalog::LogReplay& replay,
                                            const table::RecordLog::Visit& visit) override {
    parts_.journal.VisitRecords(replay.start, replay.end, visit);
    return std::make_unique<SharedLog>(parts_.journal, catalog);
  }

  std::unique_ptr<Turn> TakeTurn(Term term) override { return parts_.journal.TakeTurn(term); }

  std::vector<table::JournalEntry> ReadJournal(JournalPosition first, JournalPosition last) override {
    std::vector<Entry> entries = parts_.journal.Recall(first, last);
    if (entries.empty()) entries = AskMetadataServer(first, last);
    if (entries.empty()) entries = parts_.journal.Read(first, last);
    if (entries.empty()) {
      // It holds nothing that is not elsewhere, and a new process starts from the present state.
      Log(LogLevel::kError, "this server has been away for longer than --history, and must be restarted");
      std::_Exit(EXIT_FAILURE);
    }
    std::vector<table::JournalEntry> decoded(entries.size());
    std::ranges::transform(entries, decoded.begin(), &Entry::Decoded);
    return decoded;
  }

  void NoteLatest(const Follower::Snapshot& snapshot) override {
    parts_.follower.NoteLatest(snapshot);
    parts_.follower.TrimHistory(parts_.journal.FirstRemembered());
  }

  void WhenVisible(std::function<void()> then) override { parts_.announcer.WhenVisible(std::move(then)); }

  std::optional<std::string> FetchMoves(Term author, catalog::TabletId tablet) override {
    const auto view = parts_.membership.LastView();
    const Member* server = view->Find(author);
    if (server == nullptr) return std::nullopt;
    try {
      return parts_.peers.Ask(*server, Lane::kReplication, kMovesCall, EncodeFields(tablet), kLongestReading);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  bool IsFresh() const override { return !parts_.options.roles.root || parts_.follower.IsFresh(); }

  void AwaitFresh() override {
    // It has no clients yet, and does not follow the journal.
    if (parts_.membership.Self().state == Member::State::kJoining) return;
    const Clock::time_point now = Clock::now();
    parts_.membership.Hurry();
    if (parts_.follower.AwaitAsOf(now, now + parts_.options.Patience())) return;
    const std::string failure = parts_.membership.Failure();
    throw Error(kUnavailable, "the server can't tell whether it has the latest writes: {}",
                failure.empty() ? "it has fallen behind the others" : failure);
  }

  std::optional<Term> WriterTerm() const override {
    const Term term = parts_.membership.OwnTerm();
    return parts_.membership.LastView()->writer == term ? std::optional(term) : std::nullopt;
  }

  void Forward(std::string writes, Done done) override { parts_.router.Forward(std::move(writes), std::move(done)); }

  std::string AskWriter(std::string_view call, std::string_view body) override {
    const Member writer = parts_.router.AwaitWriter(Clock::now() + parts_.options.Patience());
    try {
      return parts_.peers.Ask(writer, Lane::kReplication, ReplicationRequest::kCall,
                              EncodeFields(ReplicationRequest{std::string(call), std::string(body)}),
                              kLongestReplicationCall);
    } catch (const Error& error) {
      if (error.State() != kUnreachable && error.State() != kRefused) throw;
      throw Error(table::replica::kNoSession, "the cluster's writer has gone: {}", error.what());
    }
  }

  std::string ReadPeers() override { return parts_.pool.Run("SELECT peers FROM fulmar.cluster").Bytes(0, 0); }

  void WritePeers(const std::string& text) override {
    const char* const write = R"(
      UPDATE fulmar.cluster SET peers = $1
      WHERE EXISTS (SELECT FROM fulmar.leases WHERE name = 'writer' AND holder = $2 FOR SHARE) RETURNING 1)";
    if (parts_.pool.Run(write, {text, parts_.membership.OwnTerm()}).Count() > 0) return;
    throw Error(table::replica::kNoSession, "another server has become the cluster's writer");
  }

  bool Serves(const catalog::TableSnapshot& table, catalog::TabletPosition tablet) const override {
    if (parts_.owns_all) return parts_.options.roles.root || parts_.options.roles.data;
    const auto view = parts_.membership.LastView();
    if (view->data_servers.empty()) return false;
    const Placement::Owners owners =
        Placement(view->data_servers).Of(PlacementKey(table, tablet, BucketLevel(table.Definition())));
    const Term own = parts_.membership.OwnTerm();
    return view->data_servers[owners.primary].term == own || view->data_servers[owners.secondary].term == own;
  }

  uint64_t PlacementVersion() const override { return parts_.placement_version; }

 private:
  std::vector<Entry> AskMetadataServer(JournalPosition first, JournalPosition last) {
    const std::optional<Member> server = parts_.MetadataServer();
    if (!server) return {};
    try {
      auto entries = DecodeFields<std::vector<Entry>>(
          parts_.peers.Ask(*server, Lane::kReplication, JournalRequest::kCall,
                           EncodeFields(JournalRequest{first, last}), kLongestReading));
      for (const Entry& entry : entries) parts_.journal.Remember(entry);
      return entries;
    } catch (const Error&) {
      parts_.scheduler.NoteUnreachable(server->term);
      return {};
    }
  }

  Parts& parts_;
};

void AnswerAnnouncement(Parts& parts, const std::string& body, const Reply& reply) {
  auto news = DecodeFields<Announcement>(body);
  for (Entry& entry : news.entries) parts.journal.Remember(std::move(entry));
  // No one waits for the others, whose answers would only hold up the next announcement.
  const bool is_awaited = parts.options.roles.root;
  parts.follower.When(news.position, [reply, is_awaited](bool is_reached) {
    if (is_awaited)
      reply("", is_reached ? nullptr : std::make_exception_ptr(Error(kRefused, "the server is stopping")));
  });
  if (!is_awaited) reply("", nullptr);
}

void AnswerWrite(Parts& parts, table::Tables& tables, const std::string& body, const Reply& reply) {
  const auto request = DecodeFields<WriteRequest>(body);
  if (parts.sharing->WriterTerm() != request.term) throw Error(kRefused, "the server is not the writer");
  table::LoggedCommit commit{
      .writes = table::DecodeWrites(request.writes, *tables.Latest()), .term = request.term, .ticket = request.ticket};
  for (const table::TableWrite& write : commit.writes) commit.rows += write.Rows();
  commit.done = [&parts, reply](const std::exception_ptr& failure) {
    reply(EncodeFields(parts.follower.Position()), failure);
  };
  tables.Commits().Submit(std::move(commit));
}

void AnswerAsMetadataServer(Parts& parts) {
  parts.switchboard.HandleOn(*parts.waiting_work, JournalRequest::kCall, [&parts](const std::string& body) {
    const auto request = DecodeFields<JournalRequest>(body);
    return EncodeFields(parts.journal.Read(request.first, request.last));
  });
  parts.switchboard.HandleOn(*parts.urgent_work, PruneRequest::kCall, [&parts](const std::string& body) {
    const auto request = DecodeFields<PruneRequest>(body);
    ++parts.prunings;
    return EncodeFields(Prune(*parts.SnapshotAt(request.position)->TableOf(request.table), request.conditions));
  });
}

}  // namespace

std::unique_ptr<table::Sharing> MakeSharing(Parts& parts) { return std::make_unique<ClusterSharing>(parts); }

void AnswerForTables(Parts& parts, table::Tables& tables) {
  Switchboard& switchboard = parts.switchboard;
  switchboard.Handle(Announcement::kCall, std::bind_front(AnswerAnnouncement, std::ref(parts)));
  switchboard.Handle(WriteRequest::kCall, std::bind_front(AnswerWrite, std::ref(parts), std::ref(tables)));
  switchboard.HandleOn(*parts.waiting_work, kMovesCall, [&tables](const std::string& body) {
    const table::MoveHistory::Moves moves = tables.Commits().Moves().Find(DecodeFields<catalog::TabletId>(body));
    if (!moves) throw Error(kRefused, "the server no longer knows where those rows went");
    return moves->Encode();
  });
  switchboard.HandleOn(*parts.waiting_work, ReplicationRequest::kCall, [&tables](const std::string& body) {
    const auto request = DecodeFields<ReplicationRequest>(body);
    return std::string(tables.Replication().AnswerHere(request.call, request.body).view);
  });
  switchboard.HandleOn(*parts.urgent_work, kLookupCall, [&parts, &tables](const std::string& body) {
    ++parts.lookups;
    return AnswerLookup(*tables.Latest(), body);
  });
  if (parts.options.roles.metadata) AnswerAsMetadataServer(parts);
}

}  // namespace fulmar::cluster
