#include "cluster/postgres/metadata.h"

#include "catalog/change_codec.h"
#include "cluster/journal.h"
#include "cluster/membership.h"

namespace fulmar::cluster {
namespace {

using catalog::Change;

constexpr size_t kPageRecords = 1024;

}  // namespace

Change DecodeStoredChange(std::string_view body) {
  std::optional<Change> change = catalog::DecodeChange(body);
  if (!change) throw Error(sqlstate::kCorruptData, "the catalog in PostgreSQL holds a damaged record");
  return std::move(*change);
}

PostgresRows PostgresMetadata::Run(const char* sql, const std::vector<PostgresValue>& values) {
  return loading_ ? loading_->Run(sql, values) : pool_.Run(sql, values);
}

std::vector<Change> PostgresMetadata::Changes(const char* sql, const std::vector<PostgresValue>& values) {
  const PostgresRows rows = Run(sql, values);
  std::vector<Change> changes;
  changes.reserve(rows.Count());
  for (size_t row = 0; row < rows.Count(); ++row) changes.push_back(DecodeStoredChange(rows.Bytes(row, 0)));
  return changes;
}

std::optional<catalog::ObjectId> PostgresMetadata::NewId() { return Run("SELECT nextval('fulmar.ids')").Number(0, 0); }

Term PostgresMetadata::CurrentTerm() const { return membership_.OwnTerm(); }

catalog::MetadataStore::State PostgresMetadata::Load() {
  loading_ = pool_.Connect();
  Run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  const PostgresRows head = Run("SELECT last_commit, last_record, log_start FROM fulmar.head");
  State state{.last_commit = head.Number(0, 0), .log_end = head.Number(0, 1), .log_start = head.Number(0, 2)};
  for (const Change& flush : Changes("SELECT body FROM fulmar.flushes")) {
    state.flushes.push_back(std::get<catalog::BufferFlushed>(flush));
  }
  state.definitions = Changes("SELECT body FROM fulmar.objects ORDER BY id");
  return state;
}

// PostgreSQL checks its own pages, and each record has a checksum.
void PostgresMetadata::Verify() {
  Changes("SELECT body FROM fulmar.objects UNION ALL SELECT body FROM fulmar.flushes");
}

void PostgresMetadata::Append(const catalog::Commit& commit) { journal_.Append(commit); }

std::vector<catalog::Commit> PostgresMetadata::ReadLog(catalog::CommitNumber after, size_t limit) {
  const PostgresRows rows = Run(R"(
    SELECT last_commit, time_microseconds, last_record, log_start FROM fulmar.journal
    WHERE record_file IS NULL AND last_commit > $1 ORDER BY last_commit LIMIT $2)",
                                {after, std::min<size_t>(limit, INT32_MAX)});
  std::vector<catalog::Commit> log;
  log.reserve(rows.Count());
  for (size_t row = 0; row < rows.Count(); ++row) {
    log.push_back(
        {rows.Number(row, 0), static_cast<int64_t>(rows.Number(row, 1)),
         Changes("SELECT body FROM fulmar.changes WHERE commit_number = $1 ORDER BY position", {rows.Number(row, 0)}),
         rows.Number(row, 2), rows.Number(row, 3)});
  }
  return log;
}

void PostgresMetadata::VisitTablets(catalog::TableId table, catalog::CommitNumber through,
                                    const std::function<void(catalog::TabletRecord)>& visit) {
  for (std::pair<uint64_t, uint64_t> last_read;;) {
    const PostgresRows page = Run(R"(
      SELECT body, added_by, position FROM fulmar.tablets
      WHERE table_id = $1 AND (added_by, position) > ($2, $3) AND added_by <= $4 AND coalesce(removed_by > $4, true)
      ORDER BY added_by, position LIMIT $5)",
                                  {table, last_read.first, last_read.second, through, kPageRecords});
    for (size_t row = 0; row < page.Count(); ++row) {
      visit(std::get<catalog::TabletAdded>(DecodeStoredChange(page.Bytes(row, 0))).tablet);
      last_read = {page.Number(row, 1), page.Number(row, 2)};
    }
    if (page.Count() < kPageRecords) return;
  }
}

void PostgresMetadata::VisitDeletions(catalog::TableId table, const std::function<void(catalog::RowsDeleted)>& visit) {
  for (Change& change : Changes("SELECT body FROM fulmar.deletions WHERE table_id = $1", {table})) {
    visit(std::get<catalog::RowsDeleted>(std::move(change)));
  }
}

std::optional<catalog::Mark> PostgresMetadata::ReadMark(catalog::TableId table, const std::string& name) {
  std::vector<Change> found = Changes("SELECT body FROM fulmar.marks WHERE table_id = $1 AND name_hash = sha256($2)",
                                      {table, PostgresValue::Bytes(name)});
  return found.empty() ? std::nullopt : std::optional(std::get<catalog::Mark>(std::move(found.front())));
}

void PostgresMetadata::VisitMarks(catalog::TableId table, const std::function<void(catalog::Mark)>& visit) {
  for (std::string last_read;;) {
    const PostgresRows page = Run(
        "SELECT body, name_hash FROM fulmar.marks WHERE table_id = $1 AND name_hash > $2 ORDER BY name_hash LIMIT $3",
        {table, PostgresValue::Bytes(last_read), kPageRecords});
    for (size_t row = 0; row < page.Count(); ++row) {
      visit(std::get<catalog::Mark>(DecodeStoredChange(page.Bytes(row, 0))));
      last_read = page.Bytes(row, 1);
    }
    if (page.Count() < kPageRecords) return;
  }
}

catalog::TabletRecord PostgresMetadata::ReadTablet(catalog::TabletId tablet) {
  std::vector<Change> found = Changes("SELECT body FROM fulmar.tablets WHERE id = $1", {tablet});
  if (found.empty()) throw Error(sqlstate::kConflict, "a tablet was removed too long ago");
  return std::get<catalog::TabletAdded>(std::move(found.front())).tablet;
}

}  // namespace fulmar::cluster
