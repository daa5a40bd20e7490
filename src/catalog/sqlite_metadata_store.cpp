#include "catalog/sqlite_metadata_store.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/version.h"
#include "catalog/change_codec.h"

namespace fulmar::catalog {
namespace {

// "Fulm"
constexpr int64_t kApplicationId = 0x46756c6d;
// How many tablets or marks are read at a time, between which commits get their turn.
constexpr uint64_t kPageRecords = 256;

// The log keeps its last commits, up to both of these.
constexpr uint64_t kKeptCommits = 10'000;
constexpr uint64_t kKeptBytes = uint64_t{64} << 20;

constexpr std::string_view kTables = R"(
  CREATE TABLE commits (
    number INTEGER PRIMARY KEY,
    time_microseconds INTEGER NOT NULL,
    log_end INTEGER NOT NULL,
    log_start INTEGER NOT NULL,
    last_object INTEGER NOT NULL,
    total_bytes INTEGER NOT NULL) STRICT;
  CREATE TABLE changes (
    commit_number INTEGER NOT NULL,
    position INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (commit_number, position)) STRICT;
  CREATE TABLE objects (id INTEGER PRIMARY KEY, body BLOB NOT NULL) STRICT;
  CREATE TABLE tablets (
    id INTEGER PRIMARY KEY,
    table_id INTEGER NOT NULL,
    added_by INTEGER NOT NULL,
    position INTEGER NOT NULL,
    removed_by INTEGER,
    body BLOB NOT NULL) STRICT;
  CREATE INDEX tablets_in_order ON tablets (table_id, added_by, position);
  CREATE INDEX removed_tablets ON tablets (removed_by) WHERE removed_by IS NOT NULL;
  CREATE TABLE deletions (
    table_id INTEGER NOT NULL,
    tablet_id INTEGER NOT NULL,
    end_row INTEGER NOT NULL,
    body BLOB NOT NULL) STRICT;
  CREATE INDEX deletions_by_tablet ON deletions (table_id, tablet_id);
  CREATE TABLE flushes (table_id INTEGER PRIMARY KEY, body BLOB NOT NULL) STRICT;
  CREATE TABLE marks (
    table_id INTEGER NOT NULL,
    name BLOB NOT NULL,
    expires INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (table_id, name)) STRICT, WITHOUT ROWID;
  CREATE INDEX marks_by_expiry ON marks (expires) WHERE expires > 0;
)";

// Brings the tables of state up to date with one change of a commit.
struct StateUpdate {
  template <typename Definition>
  void operator()(const Definition& definition) const {
    Run("REPLACE INTO objects VALUES (?, ?)", definition.id, body);
  }

  void operator()(const ObjectDropped& drop) const {
    Run("DELETE FROM objects WHERE id = ?", drop.id);
    Run("UPDATE tablets SET removed_by = ? WHERE table_id = ? AND removed_by IS NULL", commit, drop.id);
    Run("DELETE FROM deletions WHERE table_id = ?", drop.id);
    Run("DELETE FROM flushes WHERE table_id = ?", drop.id);
    Run("DELETE FROM marks WHERE table_id = ?", drop.id);
  }

  void operator()(const TabletAdded& added) const {
    Run("INSERT INTO tablets VALUES (?, ?, ?, ?, NULL, ?)", added.tablet.id, added.table, commit, position, body);
  }

  void operator()(const TabletRemoved& removed) const {
    Run("UPDATE tablets SET removed_by = ? WHERE id = ?", commit, removed.tablet);
    Run("DELETE FROM deletions WHERE table_id = ? AND tablet_id = ?", removed.table, removed.tablet);
  }

  void operator()(const RowsDeleted& deleted) const {
    Run("INSERT INTO deletions VALUES (?, ?, ?, ?)", deleted.table, deleted.origin.tablet,
        deleted.origin.row + deleted.rows.End(), body);
  }

  void operator()(const BufferFlushed& flush) const {
    Run("REPLACE INTO flushes VALUES (?, ?)", flush.table, body);
    Run("DELETE FROM deletions WHERE table_id = ? AND tablet_id = ? AND end_row <= ?", flush.table, kBuffer,
        flush.end_row);
  }

  void operator()(const Mark& mark) const {
    Run("REPLACE INTO marks VALUES (?, ?, ?, ?)", mark.table, mark.name, mark.expires, body);
  }

  template <typename... Parameters>
  void Run(const char* sql, const Parameters&... parameters) const {
    SqliteStatement(database, sql).With(parameters...).Next();
  }

  SqliteDatabase& database;
  CommitNumber commit;
  uint64_t position;
  std::string_view body;
};

void CheckVersion(SqliteDatabase& database) {
  if (database.Number("PRAGMA application_id") != kApplicationId) {
    throw Error(sqlstate::kCorruptData, "{} is not a Fulmar catalog", database.File());
  }
  const int64_t version = database.Number("PRAGMA user_version");
  if (version > kCatalogVersion) {
    throw Error(sqlstate::kUnsupported,
                "{} has catalog version {}, but Fulmar {} reads only up to version {}; use a newer Fulmar",
                database.File(), version, Version(), kCatalogVersion);
  }
}

}  // namespace

SqliteMetadataStore::SqliteMetadataStore(const std::filesystem::path& file) : database_(file) {
  // SQLite then keeps the index of its log in memory, rather than in a file that a full disk would have no room for.
  database_.Execute("PRAGMA locking_mode = EXCLUSIVE");
  const bool is_new = database_.Number("SELECT count(*) FROM sqlite_schema") == 0;
  if (!is_new) CheckVersion(database_);
  database_.Execute("PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL");
  if (!is_new) return;
  database_.InTransaction([&] {
    database_.Execute(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {}", kTables, kApplicationId,
                                  kCatalogVersion));
  });
}

MetadataStore::State SqliteMetadataStore::Load() {
  const std::lock_guard lock(mutex_);
  State state;
  SqliteStatement last(database_, "SELECT number, last_object, log_end, log_start FROM commits ORDER BY number DESC");
  if (last.Next()) state = {last.Unsigned(0), last.Unsigned(1), last.Unsigned(2), last.Unsigned(3)};
  SqliteStatement flushes(database_, "SELECT body FROM flushes");
  while (flushes.Next()) state.flushes.push_back(std::get<BufferFlushed>(Decode(flushes.Blob(0))));
  SqliteStatement objects(database_, "SELECT body FROM objects ORDER BY id");
  while (objects.Next()) state.definitions.push_back(Decode(objects.Blob(0)));
  return state;
}

void SqliteMetadataStore::Verify() {
  const std::lock_guard lock(mutex_);
  SqliteStatement check(database_, "PRAGMA integrity_check(1)");
  if (check.Next() && check.Blob(0) != "ok") {
    throw Error(sqlstate::kCorruptData, "the catalog {} is damaged: {}", database_.File(), check.Blob(0));
  }
}

void SqliteMetadataStore::Append(const Commit& commit) {
  const std::lock_guard lock(mutex_);
  database_.InTransaction([&] {
    if (commit.number != LastCommit() + 1) {
      throw Error(sqlstate::kConflict, "commit {} is not the next one in {}", commit.number, database_.File());
    }
    // An older catalog is of this version from its first new commit on, so reading it changes nothing.
    if (database_.Number("PRAGMA user_version") < kCatalogVersion) {
      database_.Execute(fmt::format("PRAGMA user_version = {}", kCatalogVersion));
    }
    InsertCommit(commit);
  });
}

void SqliteMetadataStore::InsertCommit(const Commit& commit) {
  auto last_object = static_cast<ObjectId>(database_.Number("SELECT last_object FROM commits ORDER BY number DESC"));
  auto total_bytes = static_cast<uint64_t>(database_.Number("SELECT total_bytes FROM commits ORDER BY number DESC"));
  SqliteStatement log(database_, "INSERT INTO changes VALUES (?, ?, ?)");
  for (uint64_t position = 0; const Change& change : commit.changes) {
    const std::string body = EncodeChange(change);
    log.With(commit.number, position, body).Next();
    std::visit(StateUpdate{database_, commit.number, position++, body}, change);
    const auto* added = std::get_if<TabletAdded>(&change);
    last_object = std::max(last_object, added != nullptr ? added->tablet.id : SubjectOf(change));
    total_bytes += body.size();
  }
  SqliteStatement(database_, "INSERT INTO commits VALUES (?, ?, ?, ?, ?, ?)")
      .With(commit.number, commit.time_microseconds, commit.log_end, commit.log_start, last_object, total_bytes)
      .Next();
  Trim(commit, total_bytes);
}

void SqliteMetadataStore::Trim(const Commit& commit, uint64_t total_bytes) {
  constexpr int64_t kMicrosecondsInSecond = 1'000'000;
  SqliteStatement(database_, "DELETE FROM marks WHERE expires > 0 AND expires < ?")
      .With(commit.time_microseconds / kMicrosecondsInSecond)
      .Next();
  SqliteStatement oldest(database_, "SELECT min(number) FROM commits WHERE number + ? > ? AND total_bytes + ? >= ?");
  oldest.With(kKeptCommits, commit.number, kKeptBytes, total_bytes).Next();
  const CommitNumber first_kept = oldest.Unsigned(0);
  for (const char* sql : {"DELETE FROM commits WHERE number < ?", "DELETE FROM changes WHERE commit_number < ?",
                          "DELETE FROM tablets WHERE removed_by < ?"}) {
    SqliteStatement(database_, sql).With(first_kept).Next();
  }
}

std::vector<Commit> SqliteMetadataStore::ReadLog(CommitNumber after, size_t limit) {
  const std::lock_guard lock(mutex_);
  SqliteStatement commits(
      database_, "SELECT number, time_microseconds, log_end, log_start FROM commits WHERE number > ? ORDER BY number");
  SqliteStatement changes(database_, "SELECT body FROM changes WHERE commit_number = ? ORDER BY position");
  std::vector<Commit> log;
  for (commits.With(after); log.size() < limit && commits.Next();) {
    Commit commit{commits.Unsigned(0), commits.Number(1), {}, commits.Unsigned(2), commits.Unsigned(3)};
    for (changes.With(commit.number); changes.Next();) commit.changes.push_back(Decode(changes.Blob(0)));
    log.push_back(std::move(commit));
  }
  return log;
}

void SqliteMetadataStore::VisitTablets(TableId table, CommitNumber through,
                                       const std::function<void(TabletRecord)>& visit) {
  std::pair<int64_t, int64_t> last_read;
  std::vector<Change> page;
  do {
    page.clear();
    {
      const std::lock_guard lock(mutex_);
      SqliteStatement changes(database_, R"(
        SELECT added_by, position, body FROM tablets
        WHERE table_id = ?1 AND (added_by, position) > (?2, ?3) AND added_by <= ?4 AND coalesce(removed_by > ?4, true)
        ORDER BY added_by, position LIMIT ?5)");
      for (changes.With(table, last_read.first, last_read.second, through, kPageRecords); changes.Next();) {
        last_read = {changes.Number(0), changes.Number(1)};
        page.push_back(Decode(changes.Blob(2)));
      }
    }
    for (Change& change : page) visit(std::move(std::get<TabletAdded>(change).tablet));
  } while (page.size() == kPageRecords);
}

void SqliteMetadataStore::VisitDeletions(TableId table, const std::function<void(RowsDeleted)>& visit) {
  const std::lock_guard lock(mutex_);
  SqliteStatement deletions(database_, "SELECT body FROM deletions WHERE table_id = ?");
  for (deletions.With(table); deletions.Next();) visit(std::get<RowsDeleted>(Decode(deletions.Blob(0))));
}

std::optional<Mark> SqliteMetadataStore::ReadMark(TableId table, const std::string& name) {
  const std::lock_guard lock(mutex_);
  SqliteStatement mark(database_, "SELECT body FROM marks WHERE table_id = ? AND name = ?");
  if (!mark.With(table, name).Next()) return std::nullopt;
  return std::get<Mark>(Decode(mark.Blob(0)));
}

void SqliteMetadataStore::VisitMarks(TableId table, const std::function<void(Mark)>& visit) {
  std::string last_read;
  std::vector<Mark> page;
  do {
    page.clear();
    {
      const std::lock_guard lock(mutex_);
      SqliteStatement marks(database_, "SELECT body FROM marks WHERE table_id = ? AND name > ? ORDER BY name LIMIT ?");
      for (marks.With(table, last_read, kPageRecords); marks.Next();) {
        page.push_back(std::get<Mark>(Decode(marks.Blob(0))));
      }
    }
    if (!page.empty()) last_read = page.back().name;
    for (Mark& mark : page) visit(std::move(mark));
  } while (page.size() == kPageRecords);
}

TabletRecord SqliteMetadataStore::ReadTablet(TabletId tablet) {
  const std::lock_guard lock(mutex_);
  SqliteStatement record(database_, "SELECT body FROM tablets WHERE id = ?");
  if (!record.With(tablet).Next()) throw Error(sqlstate::kConflict, "a tablet was removed too long ago");
  return std::get<TabletAdded>(Decode(record.Blob(0))).tablet;
}

CommitNumber SqliteMetadataStore::LastCommit() {
  return static_cast<CommitNumber>(database_.Number("SELECT max(number) FROM commits"));
}

Change SqliteMetadataStore::Decode(std::string_view bytes) const {
  std::optional<Change> change = DecodeChange(bytes);
  if (!change) throw Error(sqlstate::kCorruptData, "the catalog {} holds a damaged record", database_.File());
  return std::move(*change);
}

}  // namespace fulmar::catalog
