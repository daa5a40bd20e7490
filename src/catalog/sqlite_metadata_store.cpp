#include "catalog/sqlite_metadata_store.h"

#include <utility>

#include "base/error.h"
#include "base/version.h"
#include "catalog/change_codec.h"

namespace fulmar::catalog {
namespace {

// "Fulm"
constexpr int64_t kApplicationId = 0x46756c6d;
// How many tablets are read at a time, between which commits get their turn.
constexpr uint64_t kPageTablets = 256;

constexpr std::string_view kTables = R"(
  CREATE TABLE commits (number INTEGER PRIMARY KEY, time_microseconds INTEGER NOT NULL) STRICT;
  CREATE TABLE changes (
    commit_number INTEGER NOT NULL,
    position INTEGER NOT NULL,
    object_id INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (commit_number, position)) STRICT;
  CREATE INDEX changes_by_object ON changes (object_id, commit_number, position);
  CREATE TABLE objects (id INTEGER PRIMARY KEY, body BLOB NOT NULL) STRICT;
)";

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
  State state{.last_commit = LastCommit(),
              .last_object = static_cast<ObjectId>(database_.Number("SELECT max(object_id) FROM changes"))};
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
    SqliteStatement(database_, "INSERT INTO commits VALUES (?, ?)")
        .With(commit.number, commit.time_microseconds)
        .Next();
    InsertChanges(commit);
  });
}

void SqliteMetadataStore::InsertChanges(const Commit& commit) {
  SqliteStatement log(database_, "INSERT INTO changes VALUES (?, ?, ?, ?)");
  uint64_t position = 0;
  for (const Change& change : commit.changes) {
    const std::string body = EncodeChange(change);
    const ObjectId subject = SubjectOf(change);
    log.With(commit.number, position++, subject, body).Next();
    if (std::holds_alternative<ObjectDropped>(change)) {
      SqliteStatement(database_, "DELETE FROM objects WHERE id = ?").With(subject).Next();
    } else if (!std::holds_alternative<TabletAdded>(change)) {
      SqliteStatement(database_, "REPLACE INTO objects VALUES (?, ?)").With(subject, body).Next();
    }
  }
}

std::vector<Commit> SqliteMetadataStore::ReadLog(CommitNumber after, size_t limit) {
  const std::lock_guard lock(mutex_);
  SqliteStatement commits(database_, "SELECT number, time_microseconds FROM commits WHERE number > ? ORDER BY number");
  SqliteStatement changes(database_, "SELECT body FROM changes WHERE commit_number = ? ORDER BY position");
  std::vector<Commit> log;
  for (commits.With(after); log.size() < limit && commits.Next();) {
    Commit commit{.number = static_cast<CommitNumber>(commits.Number(0)), .time_microseconds = commits.Number(1)};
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
        SELECT commit_number, position, body FROM changes
        WHERE object_id = ? AND (commit_number, position) > (?, ?) AND commit_number <= ?
        ORDER BY commit_number, position LIMIT ?)");
      for (changes.With(table, last_read.first, last_read.second, through, kPageTablets); changes.Next();) {
        last_read = {changes.Number(0), changes.Number(1)};
        page.push_back(Decode(changes.Blob(2)));
      }
    }
    for (Change& change : page) {
      if (auto* added = std::get_if<TabletAdded>(&change)) visit(std::move(added->tablet));
    }
  } while (page.size() == kPageTablets);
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
