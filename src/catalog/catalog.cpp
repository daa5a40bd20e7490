#include "catalog/catalog.h"

#include <fcntl.h>

#include <algorithm>
#include <iterator>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "base/wall_clock.h"
#include "catalog/null_check.h"
#include "catalog/recovery.h"
#include "catalog/sqlite_metadata_store.h"
#include "catalog/stored_tablets.h"
#include "catalog/tablet_files.h"
#include "store/data_folder.h"
#include "store/folder_lock.h"
#include "store/local_file.h"
#include "store/storage/storage.h"

namespace fulmar::catalog {
namespace {

void SetAddedFilesLive(const Commit& commit, const Snapshot::FileFinder& find_file, bool is_live) {
  for (const Change& change : commit.changes) {
    const auto* added = std::get_if<TabletAdded>(&change);
    if (added != nullptr && !added->tablet.external) find_file(added->tablet.file)->SetLive(is_live);
  }
}

// A transaction checked its own snapshot when it made a column NOT NULL, so any NULL now is another's.
void CheckForNewNulls(const Commit& commit, const Snapshot& before, const Snapshot& after) {
  for (const Change& change : commit.changes) {
    const auto* altered = std::get_if<TableDefinition>(&change);
    const Snapshot::Table old = altered != nullptr ? before.FindTable(altered->id) : nullptr;
    const Snapshot::Table table = old ? after.FindTable(altered->id) : nullptr;
    try {
      if (table) CheckNewlyRequiredColumns(old->Definition(), *table);
    } catch (const Error& error) {
      if (error.State() != sqlstate::kNotNullViolation) throw;
      throw Error(sqlstate::kConflict, "another transaction committed first, and now {}", error.what());
    }
  }
}

void ReleaseDroppedFiles(const Commit& commit, const Snapshot& before, const Snapshot::FileFinder& find_file) {
  std::unordered_set<ObjectId> dropped;
  for (const Change& change : commit.changes | std::views::reverse) {
    if (const auto* drop = std::get_if<ObjectDropped>(&change)) {
      dropped.insert(drop->id);
      const Snapshot::Table table = before.FindTable(drop->id);
      for (TabletPosition tablet = 0; table && tablet < table->StoredTabletCount(); ++tablet) {
        table->Stored()->At(tablet).file->SetLive(false);
      }
    } else if (const auto* removed = std::get_if<TabletRemoved>(&change); removed != nullptr && !removed->is_external) {
      const StoredTablets& tablets = *before.FindTable(removed->table)->Stored();
      tablets.At(tablets.Find(removed->tablet).value()).file->SetLive(false);
    } else if (const auto* added = std::get_if<TabletAdded>(&change);
               added != nullptr && !added->tablet.external && dropped.contains(added->table)) {
      find_file(added->tablet.file)->SetLive(false);
    }
  }
}

}  // namespace

std::shared_ptr<Catalog> Catalog::Open(const std::filesystem::path& folder, const Replay& replay) {
  store::CreateFolders(folder);
  auto lock = std::make_shared<store::FolderLock>(folder);
  if (std::filesystem::exists(folder / store::kRestoringFolder)) {
    throw Error(sqlstate::kWrongState, "the restore into {} has not finished; if it was killed, run it again",
                folder.string());
  }
  auto store = store::OpenStorage(folder);
  const std::filesystem::path file = folder / store::kCatalogFile;
  // Checked before SQLite sees the file, since it deletes the write-ahead log of an empty database.
  if (!std::filesystem::exists(file) || std::filesystem::is_empty(file)) RequireNoLaterTablets(*store, 0);
  // A commit that a killed process left unsynced is about to be found, and files will be removed on the strength of it.
  if (const std::filesystem::path recent = file.string() + "-wal"; std::filesystem::exists(recent)) {
    store::LocalFile(recent, O_RDONLY).Sync();
    store::LocalFile(folder, O_RDONLY | O_DIRECTORY).Sync();
  }
  return std::make_shared<Catalog>(std::make_unique<SqliteMetadataStore>(file), std::move(store), std::move(lock),
                                   replay);
}

Catalog::Catalog(std::unique_ptr<MetadataStore> metadata, std::shared_ptr<store::Store> store,
                 std::shared_ptr<void> lock, const Replay& replay)
    : lock_(std::move(lock)), metadata_(std::move(metadata)), files_(std::make_shared<TabletFiles>(std::move(store))) {
  MetadataStore::State state = metadata_->Load();
  next_id_ = state.last_object + 1;
  LogReplay log;
  Recovered recovered = Recover(*metadata_, std::move(state), files_, log);
  latest_ = std::make_shared<const Snapshot>(std::move(recovered.snapshot));
  log_start_ = log.start;
  if (replay) replay(*this, log);
  for (const std::string& orphan : recovered.orphans) files_->Store().Remove(orphan);
  if (Latest()->Number() == 0) {
    Transaction first(*this);
    first.CreateSchema({.name = std::string(kDefaultSchema)});
    first.Commit();
  }
}

Catalog::~Catalog() = default;

std::unique_ptr<Transaction> Catalog::Begin() { return std::make_unique<Transaction>(*this); }

std::vector<Commit> Catalog::ReadLog(CommitNumber after, size_t limit) const {
  return metadata_->ReadLog(after, limit);
}

std::optional<Mark> Catalog::ReadMark(TableId table, const std::string& name) const {
  return metadata_->ReadMark(table, name);
}

void Catalog::Publish(Transaction& transaction, const std::function<Completion(const Snapshot&)>& complete) {
  // Outlives the lock, since letting go of it may remove files.
  std::shared_ptr<const Snapshot> before;
  const std::lock_guard lock(commit_mutex_);
  before = Latest();
  const Snapshot rebased = transaction.Rebase(*before);
  Completion completion = complete(rebased);
  const Snapshot::FileFinder find_file = transaction.StoredFiles();
  Snapshot completed = rebased.With(completion.changes, rebased.Number(), find_file);
  auto after =
      std::make_shared<const Snapshot>(completion.finish ? completion.finish(completed) : std::move(completed));
  Commit commit{after->Number(), NowMicroseconds(), std::exchange(transaction.changes_, {}), completion.log_end,
                completion.log_start};
  std::ranges::move(completion.changes, std::back_inserter(commit.changes));
  CheckForNewNulls(commit, *before, *after);
  Append(commit, find_file);
  ReleaseDroppedFiles(commit, *before, find_file);
  latest_ = std::move(after);
}

void Catalog::Follow(const Commit& commit, const std::function<Snapshot(const Snapshot&)>& finish) {
  const std::shared_ptr<const Snapshot> before = Latest();
  std::map<std::string, std::shared_ptr<TabletFile>> files;
  for (const Change& change : commit.changes) {
    const auto* added = std::get_if<TabletAdded>(&change);
    if (added == nullptr || added->tablet.external) continue;
    const TabletRecord& tablet = added->tablet;
    files[tablet.file] = std::make_shared<TabletFile>(files_, tablet.file, tablet.fingerprint, /*is_live=*/false);
  }
  const Snapshot::FileFinder find_file = [&](const std::string& name) { return files.at(name); };
  auto after = std::make_shared<const Snapshot>(finish(before->With(commit.changes, commit.number, find_file)));
  const std::lock_guard lock(commit_mutex_);
  SetAddedFilesLive(commit, find_file, true);
  ReleaseDroppedFiles(commit, *before, find_file);
  latest_ = std::move(after);
  log_start_ = commit.log_start;
}

std::shared_ptr<TabletFile> Catalog::NewFile(const std::function<std::string(CommitNumber)>& name,
                                             uint32_t fingerprint) const {
  for (;;) {
    const CommitNumber seen = Latest()->Number();
    auto file = std::make_shared<TabletFile>(files_, name(seen), fingerprint, /*is_live=*/false);
    // Or else OldestCommitInUse may have given a later commit before it knew of the file.
    if (!metadata_->IsShared() || Latest()->Number() == seen) return file;
  }
}

CommitNumber Catalog::OldestCommitInUse() const {
  const CommitNumber latest = Latest()->Number();
  return std::min(latest, files_->OldestLooseFile().value_or(latest));
}

void Catalog::Append(const Commit& commit, const Snapshot::FileFinder& find_file) {
  // A commit that fails may still have reached the disk. Its files then stay, and the next Open decides.
  SetAddedFilesLive(commit, find_file, true);
  try {
    metadata_->Append(commit);
  } catch (const Error& error) {
    if (error.State() == sqlstate::kDiskFull || error.State() == sqlstate::kConflict) {
      SetAddedFilesLive(commit, find_file, false);
    } else if (!metadata_->IsShared()) {
      stand_in_for_failed_commit_ = {commit.number, commit.time_microseconds, {}, commit.log_end, log_start_};
    }
    throw;
  }
  stand_in_for_failed_commit_.reset();
  log_start_ = commit.log_start;
}

void Catalog::BuryFailedCommit() {
  const std::lock_guard lock(commit_mutex_);
  if (!stand_in_for_failed_commit_) return;
  const Commit nothing = *stand_in_for_failed_commit_;
  Append(nothing, nullptr);
  latest_ = std::make_shared<const Snapshot>(Latest()->With({}, nothing.number, nullptr));
}

}  // namespace fulmar::catalog
