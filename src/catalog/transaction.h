#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "catalog/commit.h"
#include "catalog/snapshot.h"
#include "format/tablet_writer.h"

namespace fulmar::catalog {

class Catalog;

// Changes to a catalog that commit together or not at all. It reads the snapshot that was the latest when it began,
// with its own changes. Thread-safe. A call that throws has changed nothing. Destroying it without a commit rolls it
// back, and removes the files that it wrote.
class Transaction {
 public:
  explicit Transaction(Catalog& catalog);
  // Reads `base`, which is a committed snapshot.
  Transaction(Catalog& catalog, std::shared_ptr<const Snapshot> base);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  virtual ~Transaction() = default;

  std::shared_ptr<const Snapshot> Current() const;
  // The same without its own changes.
  const Snapshot& Base() const { return *base_; }
  // In a cluster, it can commit only while the term lasts in which it began.
  Term BeganIn() const { return term_; }

  // For an object that the commit's completion will define.
  ObjectId NewId();
  // Each gives the definition a new id, and returns it.
  ObjectId CreateSchema(SchemaDefinition schema);
  TableId CreateTable(TableDefinition table);
  ObjectId CreateView(ViewDefinition view);
  // Each replaces the definition that has the same id. No tablet is rewritten, so a table's partition levels must
  // keep their meaning.
  void AlterTable(TableDefinition table);
  void AlterView(ViewDefinition view);
  // Drops an empty schema, a view or a table.
  void Drop(ObjectId id);

  // Writes a new file, which is durable on return. Calls run in parallel. No table holds it until AddTablets.
  TabletRecord StoreTablet(TableId table, format::EncodedTablet tablet,
                           std::vector<std::optional<format::Key>> partition);
  // Makes a file of this catalog's store one that the transaction has stored, and gives its record a new id.
  TabletRecord AdoptTablet(TabletRecord tablet, std::shared_ptr<TabletFile> file);
  const TabletFile& StoredFile(const TabletRecord& tablet) const;
  // Appends, in this order, tablets that this transaction has stored.
  void AddTablets(TableId table, std::vector<TabletRecord> tablets);
  // For an external table: gives a record its id, after which AddTablets takes it. Touches no file.
  TabletRecord AdoptExternal(TabletRecord record);
  // Two transactions that add to or remove from one external table conflict.
  void RemoveExternal(TableId table, const std::vector<TabletId>& records);

  // Calls `visit` with the whole record of each tablet that the table has in Current(), in order. Snapshots keep
  // only what pruning needs, so this reads the log. `visit` must not call the transaction.
  void VisitTablets(TableId table, const std::function<void(const TabletRecord&)>& visit) const;
  // The changes so far, once no other thread uses the transaction.
  const std::vector<Change>& Changes() const { return changes_; }
  // Calls `visit` with each commit that its snapshot includes and the log still has, in order.
  void VisitCommits(const std::function<void(const catalog::Commit&)>& visit) const;

  // Durable and visible on return. Throws sqlstate::kConflict when another commit got in the way. Appends to one
  // table never conflict with each other. This is the last call, whether or not it throws.
  virtual void Commit();

 protected:
  bool HasChanges() const;
  // Called before Current() gives the snapshot, for work that was put off.
  virtual void Settle() const {}
  // Called with each change and the snapshot before it. It may refuse by throwing.
  virtual void Admit(const Change& /*change*/, const Snapshot& /*before*/) const {}
  // Current(), without Settle.
  std::shared_ptr<const Snapshot> Unsettled() const;
  // Gives a table other rows in the transaction's own snapshot. The commit knows nothing of it.
  void Preview(TableId table, const std::function<TableSnapshot(const TableSnapshot&)>& change) const;

 private:
  friend class Catalog;

  template <typename Definition>
  ObjectId Create(Definition definition);
  void Record(std::vector<Change> changes);
  // The snapshot that follows `latest` if this transaction commits.
  Snapshot Rebase(const Snapshot& latest) const;
  Snapshot::FileFinder StoredFiles() const;

  Catalog& catalog_;
  const Term term_;
  const std::shared_ptr<const Snapshot> base_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Snapshot> current_;
  std::vector<Change> changes_;
  std::unordered_map<std::string, std::shared_ptr<TabletFile>> stored_files_;
};

}  // namespace fulmar::catalog
