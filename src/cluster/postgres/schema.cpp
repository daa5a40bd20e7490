#include "cluster/postgres/schema.h"

#include <algorithm>

#include "base/error.h"
#include "base/version.h"
#include "catalog/change_codec.h"
#include "catalog/tablet_name.h"
#include "store/storage/storage.h"
#include "store/surroundings.h"

namespace fulmar::cluster {
namespace {

constexpr size_t kStatementsAtOnce = 1000;

constexpr const char* kTables = R"(
  CREATE SCHEMA fulmar;
  CREATE SEQUENCE fulmar.ids;
  CREATE SEQUENCE fulmar.terms;
  CREATE TABLE fulmar.cluster (
    version bigint NOT NULL, catalog_version bigint NOT NULL, id text NOT NULL, secret text NOT NULL,
    has_storage boolean NOT NULL DEFAULT false, peers text NOT NULL DEFAULT '');
  CREATE TABLE fulmar.head (last_commit bigint NOT NULL, last_record bigint NOT NULL, log_start bigint NOT NULL);
  INSERT INTO fulmar.head VALUES (0, 0, 1);

  CREATE TABLE fulmar.journal (
    position bigint PRIMARY KEY, author bigint NOT NULL, tickets bigint[] NOT NULL, time_microseconds bigint NOT NULL,
    last_commit bigint NOT NULL, last_record bigint NOT NULL, log_start bigint NOT NULL, record_file text,
    appended timestamptz NOT NULL DEFAULT clock_timestamp());
  CREATE UNIQUE INDEX ON fulmar.journal (last_commit) WHERE record_file IS NULL;
  CREATE UNIQUE INDEX ON fulmar.journal (last_record) WHERE record_file IS NOT NULL;
  CREATE TABLE fulmar.changes (
    commit_number bigint, position bigint, body bytea NOT NULL, PRIMARY KEY (commit_number, position));

  CREATE TABLE fulmar.objects (id bigint PRIMARY KEY, body bytea NOT NULL);
  CREATE TABLE fulmar.tablets (
    id bigint PRIMARY KEY, table_id bigint NOT NULL, added_by bigint NOT NULL, position bigint NOT NULL,
    removed_by bigint, file text, body bytea NOT NULL);
  CREATE INDEX ON fulmar.tablets (table_id, added_by, position);
  CREATE INDEX ON fulmar.tablets (removed_by) WHERE removed_by IS NOT NULL;
  CREATE INDEX ON fulmar.tablets (file);
  CREATE TABLE fulmar.deletions (
    table_id bigint NOT NULL, tablet_id bigint NOT NULL, end_row bigint NOT NULL, body bytea NOT NULL);
  CREATE INDEX ON fulmar.deletions (table_id, tablet_id);
  CREATE TABLE fulmar.flushes (table_id bigint PRIMARY KEY, body bytea NOT NULL);
  CREATE TABLE fulmar.marks (
    table_id bigint, name_hash bytea, expires bigint NOT NULL, body bytea NOT NULL, PRIMARY KEY (table_id, name_hash));
  CREATE INDEX ON fulmar.marks (expires) WHERE expires > 0;

  CREATE TABLE fulmar.nodes (
    term bigint PRIMARY KEY DEFAULT nextval('fulmar.terms'), session_name text NOT NULL, name text NOT NULL,
    address text NOT NULL, roles text NOT NULL, state bigint NOT NULL, lease interval NOT NULL,
    renewed timestamptz NOT NULL, oldest_commit bigint NOT NULL, oldest_query bigint NOT NULL);
  CREATE TABLE fulmar.leases (name text PRIMARY KEY, holder bigint NOT NULL REFERENCES fulmar.nodes ON DELETE CASCADE);
)";

constexpr const char* kFunctions = R"(
  -- No server can renew while PostgreSQL is down, so each gets a whole lease from its start.
  CREATE FUNCTION fulmar.lease_left(node fulmar.nodes) RETURNS interval LANGUAGE sql
    RETURN greatest(node.renewed, pg_postmaster_start_time()) + node.lease - clock_timestamp();
  CREATE FUNCTION fulmar.is_live(node fulmar.nodes) RETURNS boolean LANGUAGE sql
    RETURN fulmar.lease_left(node) > interval '0';

  -- A paused server may hold locks, which go with its sessions.
  CREATE FUNCTION fulmar.evict() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
      WHERE datname = current_database() AND usename = session_user AND application_name LIKE 'fulmar server %'
        AND pid <> pg_backend_pid() AND pid IN (SELECT pid FROM pg_locks WHERE granted)
        AND application_name NOT IN (SELECT session_name FROM fulmar.nodes node WHERE fulmar.is_live(node));
    DELETE FROM fulmar.nodes WHERE term IN
      (SELECT term FROM fulmar.nodes node WHERE NOT fulmar.is_live(node) FOR UPDATE SKIP LOCKED);
  END $$;

  CREATE FUNCTION fulmar.take_turn() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_advisory_lock(hashtextextended('fulmar turn', 0));
    RETURN (SELECT last_commit + last_record FROM fulmar.head);
  END $$;

  -- The turn only saves wasted work: what keeps the journal right are these checks.
  CREATE FUNCTION fulmar.append(entry fulmar.journal) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    UPDATE fulmar.head SET last_commit = entry.last_commit, last_record = entry.last_record,
        log_start = CASE WHEN entry.record_file IS NULL THEN entry.log_start ELSE log_start END
      WHERE last_commit + last_record + 1 = entry.position;
    IF NOT FOUND THEN RAISE serialization_failure USING MESSAGE = 'another server committed first'; END IF;
    PERFORM FROM fulmar.nodes node WHERE term = entry.author AND fulmar.is_live(node) FOR KEY SHARE;
    IF NOT FOUND OR (entry.record_file IS NOT NULL AND
                     NOT EXISTS (SELECT FROM fulmar.leases WHERE name = 'writer' AND holder = entry.author)) THEN
      RAISE serialization_failure USING MESSAGE = 'the server has lost the lease under which the transaction began';
    END IF;
    INSERT INTO fulmar.journal SELECT entry.*;
  END $$;
)";

struct StateUpdate {
  template <typename Definition>
  void operator()(const Definition& definition) const {
    Add("INSERT INTO fulmar.objects VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET body = $2", definition.id, body);
  }

  void operator()(const catalog::ObjectDropped& drop) const {
    Add(R"(
      WITH object AS (DELETE FROM fulmar.objects WHERE id = $1),
           deletions AS (DELETE FROM fulmar.deletions WHERE table_id = $1),
           flushes AS (DELETE FROM fulmar.flushes WHERE table_id = $1),
           marks AS (DELETE FROM fulmar.marks WHERE table_id = $1)
      UPDATE fulmar.tablets SET removed_by = $2 WHERE table_id = $1 AND removed_by IS NULL)",
        drop.id, commit);
  }

  void operator()(const catalog::TabletAdded& added) const {
    Add("INSERT INTO fulmar.tablets VALUES ($1, $2, $3, $4, NULL, nullif($5, ''), $6)", added.tablet.id, added.table,
        commit, position, added.tablet.external ? "" : added.tablet.file, body);
  }

  void operator()(const catalog::TabletRemoved& removed) const {
    Add(R"(
      WITH deletions AS (DELETE FROM fulmar.deletions WHERE table_id = $1 AND tablet_id = $2)
      UPDATE fulmar.tablets SET removed_by = $3 WHERE id = $2)",
        removed.table, removed.tablet, commit);
  }

  void operator()(const catalog::RowsDeleted& deleted) const {
    Add("INSERT INTO fulmar.deletions VALUES ($1, $2, $3, $4)", deleted.table, deleted.origin.tablet,
        deleted.origin.row + deleted.rows.End(), body);
  }

  void operator()(const catalog::BufferFlushed& flush) const {
    Add(R"(
      WITH deletions AS (DELETE FROM fulmar.deletions WHERE table_id = $1 AND tablet_id = $2 AND end_row <= $3)
      INSERT INTO fulmar.flushes VALUES ($1, $4) ON CONFLICT (table_id) DO UPDATE SET body = $4)",
        flush.table, catalog::kBuffer, flush.end_row, body);
  }

  // A name may be longer than an index allows.
  void operator()(const catalog::Mark& mark) const {
    Add(R"(
      INSERT INTO fulmar.marks VALUES ($1, sha256($2), $3, $4)
      ON CONFLICT (table_id, name_hash) DO UPDATE SET expires = $3, body = $4)",
        mark.table, PostgresValue::Bytes(mark.name), mark.expires, body);
  }

  template <typename... Values>
  void Add(const char* sql, const Values&... values) const {
    statements.push_back({sql, {values...}});
  }

  std::vector<catalog::PostgresStatement>& statements;
  catalog::CommitNumber commit;
  uint64_t position;
  PostgresValue body;
};

void RequireKnownVersion(const char* what, uint64_t version, uint64_t newest) {
  if (version <= newest) return;
  throw Error(sqlstate::kUnsupported,
              "the catalog in PostgreSQL has {} version {}, but Fulmar {} reads only up to {}; use a newer Fulmar",
              what, version, Version(), newest);
}

}  // namespace

SetUp::SetUp(const std::string& catalog_url, const std::string& storage_url)
    : session_(catalog_url, "the catalog", "fulmar set-up") {
  session_.Run("SELECT pg_advisory_lock(hashtextextended('fulmar set-up', 0))");
  if (session_.Run("SELECT FROM pg_tables WHERE schemaname = 'fulmar' AND tablename = 'cluster'").Count() == 0) {
    session_.RunScript(fmt::format("BEGIN; {} {}", kTables, kFunctions));
    session_.Run("INSERT INTO fulmar.cluster VALUES ($1, $2, $3, $4)",
                 {kClusterVersion, catalog::kCatalogVersion, store::RandomId(), store::RandomId()});
    session_.Run("COMMIT");
  }
  RequireKnownVersion("cluster", session_.Run("SELECT version FROM fulmar.cluster").Number(0, 0), kClusterVersion);
  const PostgresRows cluster = session_.Run("SELECT catalog_version, id, secret, has_storage FROM fulmar.cluster");
  RequireKnownVersion("catalog", cluster.Number(0, 0), catalog::kCatalogVersion);
  secret = cluster.Bytes(0, 2);
  storage = store::OpenClusterStorage(storage_url, cluster.Bytes(0, 1), /*may_claim=*/cluster.Number(0, 3) == 0);
  session_.Run("UPDATE fulmar.cluster SET has_storage = true WHERE NOT has_storage");
}

bool SetUp::IsEmpty() { return session_.Run("SELECT last_commit FROM fulmar.head").Number(0, 0) == 0; }

void SetUp::Fill(const catalog::Commit& as_of, const std::string& peers, const std::function<void(const Add&)>& fill) {
  session_.Run("BEGIN");
  std::vector<catalog::PostgresStatement> statements;
  uint64_t position = 0;
  catalog::ObjectId last_id = 1;
  fill([&](const catalog::Change& change) {
    AddStateUpdate(change, catalog::EncodeChange(change), as_of.number, position++, statements);
    const auto* added = std::get_if<catalog::TabletAdded>(&change);
    last_id = std::max(last_id, added != nullptr ? added->tablet.id : catalog::SubjectOf(change));
    if (statements.size() >= kStatementsAtOnce) session_.RunTogether(std::exchange(statements, {}));
  });
  statements.push_back({"SELECT setval('fulmar.ids', $1)", {last_id}});
  statements.push_back({"UPDATE fulmar.cluster SET peers = $1", {peers}});
  statements.push_back({"UPDATE fulmar.head SET last_commit = $1, last_record = $2, log_start = $3",
                        {as_of.number, as_of.log_end, as_of.log_start}});
  session_.RunTogether(statements);
  session_.Run("COMMIT");
}

void SetUp::RequireCurrentCatalog() {
  if (session_.Run("SELECT FROM fulmar.nodes node WHERE fulmar.is_live(node)").Count() > 0) return;
  const std::vector<std::string> names = storage->List(catalog::kTabletFolder);
  const catalog::CommitNumber last = session_.Run("SELECT last_commit FROM fulmar.head").Number(0, 0);
  const auto later = std::ranges::find_if(names, [&](const auto& name) { return catalog::CommitSeenBy(name) > last; });
  if (later == names.end()) return;
  throw Error(
      sqlstate::kCorruptData,
      "the catalog in PostgreSQL is at commit {}, but {} was written after a later one; restore the catalog, or "
      "finish the migration that was cut short",
      last, storage->Location(*later));
}

void AddStateUpdate(const catalog::Change& change, const std::string& body, catalog::CommitNumber commit,
                    uint64_t position, std::vector<catalog::PostgresStatement>& statements) {
  std::visit(StateUpdate{statements, commit, position, PostgresValue::Bytes(body)}, change);
}

}  // namespace fulmar::cluster
