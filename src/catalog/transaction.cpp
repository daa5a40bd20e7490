#include "catalog/transaction.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "catalog/catalog.h"
#include "catalog/conflicts.h"
#include "catalog/metadata_store.h"
#include "catalog/null_check.h"
#include "catalog/stored_tablets.h"
#include "catalog/tablet_files.h"
#include "catalog/tablet_name.h"

namespace fulmar::catalog {
namespace {

// Such a definition would be stored, and then fail every flush.
void RequireOwnColumns(const TableDefinition& table) {
  const auto require = [&](format::ColumnId column) {
    if (table.FindColumn(column) != nullptr) return;
    throw Error(sqlstate::kInternal, "a key or an index of table \"{}\" names a column that it lacks", table.name);
  };
  std::ranges::for_each(table.sorted_by, require);
  std::ranges::for_each(table.primary_key, require);
  std::ranges::for_each(table.indexes, require, &IndexDefinition::column);
}

}  // namespace

Transaction::Transaction(Catalog& catalog) : Transaction(catalog, catalog.Latest()) {}

Transaction::Transaction(Catalog& catalog, std::shared_ptr<const Snapshot> base)
    : catalog_(catalog), term_(catalog.metadata_->CurrentTerm()), base_(std::move(base)), current_(base_) {}

std::shared_ptr<const Snapshot> Transaction::Current() const {
  Settle();
  return Unsettled();
}

bool Transaction::HasChanges() const {
  const std::lock_guard lock(mutex_);
  return !changes_.empty();
}

void Transaction::Preview(TableId table, const std::function<TableSnapshot(const TableSnapshot&)>& change) const {
  const std::lock_guard lock(mutex_);
  const Snapshot::Table changed = std::make_shared<const TableSnapshot>(change(*current_->FindTable(table)));
  current_ = std::make_shared<const Snapshot>(current_->WithTables({&changed, 1}, current_->Sequence()));
}

std::shared_ptr<const Snapshot> Transaction::Unsettled() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

ObjectId Transaction::NewId() {
  const std::optional<ObjectId> shared = catalog_.metadata_->NewId();
  return shared ? *shared : catalog_.next_id_++;
}

template <typename Definition>
ObjectId Transaction::Create(Definition definition) {
  const ObjectId id = NewId();
  definition.id = id;
  Record({std::move(definition)});
  return id;
}

ObjectId Transaction::CreateSchema(SchemaDefinition schema) { return Create(std::move(schema)); }

TableId Transaction::CreateTable(TableDefinition table) {
  RequireOwnColumns(table);
  return Create(std::move(table));
}

ObjectId Transaction::CreateView(ViewDefinition view) { return Create(std::move(view)); }

void Transaction::AlterTable(TableDefinition table) {
  const Snapshot::Table old = Current()->FindTable(table.id);
  if (!old) throw Error(sqlstate::kUndefinedTable, "table \"{}\" does not exist", table.name);
  RequireOwnColumns(table);
  CheckNewlyRequiredColumns(old->Definition(), old->Altered(table));
  Record({std::move(table)});
}

void Transaction::AlterView(ViewDefinition view) {
  if (!Current()->FindView(view.id)) throw Error(sqlstate::kUndefinedTable, "view \"{}\" does not exist", view.name);
  Record({std::move(view)});
}

void Transaction::Drop(ObjectId id) { Record({ObjectDropped{id}}); }

TabletRecord Transaction::StoreTablet(TableId table, format::EncodedTablet tablet,
                                      std::vector<std::optional<format::Key>> partition) {
  const uint32_t fingerprint = Fingerprint(tablet.bytes);
  auto file = catalog_.NewFile(std::bind_front(NewTabletName, table), fingerprint);
  catalog_.files_->Store().Write(file->Name(), tablet.bytes);
  return AdoptTablet({{}, std::move(partition), std::move(tablet.summary), fingerprint}, std::move(file));
}

TabletRecord Transaction::AdoptTablet(TabletRecord tablet, std::shared_ptr<TabletFile> file) {
  tablet.id = NewId();
  tablet.file = file->Name();
  const std::lock_guard lock(mutex_);
  stored_files_.emplace(tablet.file, std::move(file));
  return tablet;
}

const TabletFile& Transaction::StoredFile(const TabletRecord& tablet) const {
  const std::lock_guard lock(mutex_);
  return *StoredFiles()(tablet.file);
}

void Transaction::AddTablets(TableId table, std::vector<TabletRecord> tablets) {
  std::vector<Change> changes;
  changes.reserve(tablets.size());
  for (TabletRecord& tablet : tablets) changes.emplace_back(TabletAdded{table, std::move(tablet)});
  Record(std::move(changes));
}

TabletRecord Transaction::AdoptExternal(TabletRecord record) {
  record.id = NewId();
  return record;
}

void Transaction::RemoveExternal(TableId table, const std::vector<TabletId>& records) {
  std::vector<Change> changes;
  changes.reserve(records.size());
  for (const TabletId id : records) changes.emplace_back(TabletRemoved{table, id, /*is_external=*/true});
  Record(std::move(changes));
}

void Transaction::VisitTablets(TableId table, const std::function<void(const TabletRecord&)>& visit) const {
  const Snapshot::Table current = Unsettled()->FindTable(table);
  const auto visit_if_kept = [&](const TabletRecord& record) {
    if (!record.external || current->Stored()->Find(record.id)) visit(record);
  };
  catalog_.metadata_->VisitTablets(table, base_->Number(), visit_if_kept);
  const std::lock_guard lock(mutex_);
  for (const Change& change : changes_) {
    const auto* added = std::get_if<TabletAdded>(&change);
    if (added != nullptr && added->table == table) visit_if_kept(added->tablet);
  }
}

void Transaction::VisitCommits(const std::function<void(const catalog::Commit&)>& visit) const {
  constexpr CommitNumber kPageCommits = 64;
  for (auto page = catalog_.ReadLog(0, kPageCommits); !page.empty();
       page = catalog_.ReadLog(page.back().number, kPageCommits)) {
    for (const catalog::Commit& commit : page) {
      if (commit.number > base_->Number()) return;
      visit(commit);
    }
  }
}

void Transaction::Commit() {
  if (!HasChanges()) return;
  catalog_.Publish(*this, [&](const Snapshot& snapshot) {
    return Completion{.log_end = snapshot.Sequence(), .log_start = catalog_.log_start_};
  });
}

void Transaction::Record(std::vector<Change> changes) {
  const std::lock_guard lock(mutex_);
  for (const Change& change : changes) Admit(change, *current_);
  auto next = std::make_shared<const Snapshot>(current_->With(changes, base_->Number(), StoredFiles()));
  changes_.insert(changes_.end(), std::make_move_iterator(changes.begin()), std::make_move_iterator(changes.end()));
  current_ = std::move(next);
}

Snapshot Transaction::Rebase(const Snapshot& latest) const {
  CheckConflicts(changes_, *base_, latest);
  try {
    return latest.With(changes_, latest.Number() + 1, StoredFiles());
  } catch (const Error& error) {
    // Each change was valid when it was recorded.
    throw Error(sqlstate::kConflict, "another transaction committed first, and now {}", error.what());
  }
}

Snapshot::FileFinder Transaction::StoredFiles() const {
  return [this](const std::string& name) {
    const auto found = stored_files_.find(name);
    if (found == stored_files_.end()) throw Error(sqlstate::kInternal, "this transaction did not store {}", name);
    return found->second;
  };
}

}  // namespace fulmar::catalog
