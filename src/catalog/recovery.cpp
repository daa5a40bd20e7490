#include "catalog/recovery.h"

#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "catalog/table_editor.h"
#include "catalog/tablet_name.h"
#include "catalog/tablet_run.h"

namespace fulmar::catalog {
namespace {

// Whole records are large, so only this many are held at a time.
constexpr size_t kBatchTablets = 4096;

// One object for each file that the catalog names, however many tables have it.
class ClaimedFiles {
 public:
  explicit ClaimedFiles(std::shared_ptr<TabletFiles> files) : files_(std::move(files)) {}

  std::shared_ptr<TabletFile> Claim(const TabletRecord& record) {
    if (const auto found = claimed_.find(record.file); found != claimed_.end()) {
      found->second->SetLive(true);
      return found->second;
    }
    auto file = std::make_shared<TabletFile>(files_, record.file, record.fingerprint, /*is_live=*/true);
    claimed_.emplace(file->Name(), file);
    return file;
  }

  std::vector<std::string> Orphans() const {
    std::vector<std::string> names = files_->Store().List(kTabletFolder);
    std::erase_if(names, [&](const std::string& name) {
      return !IsUnfinishedCopy(name) && (!CommitSeenBy(name) || claimed_.contains(name));
    });
    return names;
  }

 private:
  std::shared_ptr<TabletFiles> files_;
  std::unordered_map<std::string_view, std::shared_ptr<TabletFile>> claimed_;
};

Snapshot::Table LoadTable(MetadataStore& metadata, TableDefinition definition, CommitNumber through,
                          ClaimedFiles& files, LogReplay& log) {
  TableSnapshot table(std::move(definition));
  std::vector<TabletRecord> batch;
  const auto append_batch = [&] {
    std::vector<NewTablet> tablets;
    tablets.reserve(batch.size());
    for (const TabletRecord& record : batch) {
      tablets.push_back(record.external ? NewTablet::OfExternal(record) : NewTablet{&record, files.Claim(record)});
    }
    table = table.Appended(tablets);
    batch.clear();
  };
  metadata.VisitTablets(table.Definition().id, through, [&](TabletRecord record) {
    batch.push_back(std::move(record));
    if (batch.size() == kBatchTablets) append_batch();
  });
  append_batch();
  TableEditor editor(table);
  metadata.VisitDeletions(table.Definition().id, [&](RowsDeleted rows) {
    editor.KillInCatalog(rows);
    if (rows.origin.tablet == kBuffer) log.buffer_deletions.push_back(std::move(rows));
  });
  const auto flush = log.flushes.find(table.Definition().id);
  const uint64_t first_buffered = flush == log.flushes.end() ? 0 : flush->second.end_row;
  return std::make_shared<const TableSnapshot>(std::move(editor).Finish().WithoutBuffered(0, first_buffered));
}

}  // namespace

void RequireNoLaterTablets(const store::Store& store, CommitNumber last_commit) {
  for (const std::string& name : store.List(kTabletFolder)) {
    const std::optional<CommitNumber> seen = CommitSeenBy(name);
    if (!seen || *seen <= last_commit) continue;
    throw Error(sqlstate::kCorruptData,
                "the catalog is {}, but {} was written after commit {}; restore catalog.db and catalog.db-wal, or move "
                "the tablets away",
                last_commit == 0 ? "missing or empty" : fmt::format("at commit {}", last_commit), store.Location(name),
                *seen);
  }
}

Recovered Recover(MetadataStore& metadata, MetadataStore::State state, const std::shared_ptr<TabletFiles>& files,
                  LogReplay& log) {
  if (!metadata.IsShared()) RequireNoLaterTablets(files->Store(), state.last_commit);
  log = {.start = state.log_start, .end = state.log_end};
  for (const BufferFlushed& flush : state.flushes) log.flushes.emplace(flush.table, flush);
  ClaimedFiles claimed(files);
  std::vector<Snapshot::Schema> schemas;
  std::vector<Snapshot::Table> tables;
  std::vector<Snapshot::View> views;
  for (Change& definition : state.definitions) {
    if (auto* schema = std::get_if<SchemaDefinition>(&definition)) {
      schemas.push_back(std::make_shared<const SchemaDefinition>(std::move(*schema)));
    } else if (auto* view = std::get_if<ViewDefinition>(&definition)) {
      views.push_back(std::make_shared<const ViewDefinition>(std::move(*view)));
    } else {
      tables.push_back(
          LoadTable(metadata, std::get<TableDefinition>(std::move(definition)), state.last_commit, claimed, log));
    }
  }
  // A tablet that damage has hidden looks like an orphan too.
  std::vector<std::string> orphans = metadata.IsShared() ? std::vector<std::string>() : claimed.Orphans();
  if (!orphans.empty()) metadata.Verify();
  const Snapshot snapshot(state.last_commit, std::move(schemas), std::move(tables), std::move(views));
  return {snapshot.WithTables({}, state.log_end), std::move(orphans)};
}

}  // namespace fulmar::catalog
