#include "table/transaction.h"

#include <algorithm>
#include <future>
#include <iterator>
#include <map>
#include <mutex>
#include <set>

#include "base/error.h"
#include "catalog/buffer_segment.h"
#include "catalog/table_editor.h"
#include "table/committer.h"
#include "table/net_effect.h"
#include "table/read_only.h"
#include "table/tables.h"
#include "table/upsert.h"

namespace fulmar::table {
namespace {

using catalog::TableId;
using catalog::TableSnapshot;
using format::Column;

constexpr size_t kLargestSpillBytes = size_t{32} << 20;
constexpr size_t kFewestForeseenRows = 64;

void CheckNotNull(const catalog::TableDefinition& table, const std::vector<Column>& rows) {
  for (size_t position = 0; position < rows.size(); ++position) {
    const std::vector<uint8_t>& nulls = rows[position].nulls;
    if (!table.columns[position].not_null || std::ranges::find(nulls, 1) == nulls.end()) continue;
    throw Error(sqlstate::kNotNullViolation,
                R"(null value in column "{}" of table "{}" violates its NOT NULL constraint)",
                table.columns[position].name, table.name);
  }
}

}  // namespace

// The rows that a transaction has written. Those that are merged by the table's rules wait until something reads the
// transaction's snapshot, which for most is never.
class Transaction::Work {
 public:
  explicit Work(Transaction& transaction) : transaction_(transaction) {}

  uint64_t Write(TableId id, std::vector<Column> rows, OnKey on_key) {
    const catalog::Snapshot::Table table = Find(id);
    AdmitRows(table->Definition());
    RequireWritable(table->Definition());
    const uint64_t count = rows.front().Rows();
    if (count == 0) return 0;
    CheckNotNull(table->Definition(), rows);
    Touched& touched = touched_[id];
    if (table->Definition().primary_key.empty()) on_key = OnKey::kMerge;
    if (on_key != OnKey::kMerge || (touched.written_for && touched.written_for != table->SharedDefinition())) {
      StopBeingBlind(id, touched);
    }
    touched.written_for = table->SharedDefinition();
    uint64_t written = count;
    if (on_key != OnKey::kMerge) {
      const uint64_t added = Apply(id, std::move(rows), on_key);
      if (on_key == OnKey::kKeepOld) written = added;
    } else if (touched.waiting.empty()) {
      touched.waiting = std::move(rows);
    } else {
      format::AppendRows(rows, touched.waiting);
    }
    if (HeldBytes() >= transaction_.SpillBytes()) SpillAll();
    return written;
  }

  uint64_t Delete(const TableSnapshot& scanned, catalog::TabletPosition tablet, const catalog::RowSet& rows) {
    AdmitRows(scanned.Definition());
    RequireWritable(scanned.Definition());
    const TableId id = scanned.Definition().id;
    StopBeingBlind(id, touched_[id]);
    const catalog::RowsDeleted deletion{id, scanned.Origin(tablet), rows};
    uint64_t deleted = 0;
    transaction_.Preview(id, [&](const TableSnapshot& table) {
      if (!table.Locate(deletion.origin)) {
        throw Error(sqlstate::kUnsupported, "one statement can't write this much to a table and then delete from it");
      }
      catalog::TableEditor editor(table);
      deleted = editor.Kill(deletion);
      return std::move(editor).Finish();
    });
    return deleted;
  }

  void NoteRead(TableId id) { read_.insert(id); }

  void SetMark(MarkUpdate update) {
    AdmitRows(Find(update.mark.table)->Definition());
    std::vector<MarkUpdate>& marks = touched_[update.mark.table].marks;
    const auto same = std::ranges::find(marks, update.mark.name, [](const auto& other) { return other.mark.name; });
    if (same == marks.end()) return marks.push_back(std::move(update));
    CheckMark(update, same->mark.value);
    same->mark = std::move(update.mark);
  }

  void Settle() {
    for (auto& [id, touched] : touched_) Settle(id, touched);
  }

  // What is left to commit through the log. Nothing when it has committed through the catalog, or changed nothing.
  std::optional<LoggedCommit> Finish() {
    std::erase_if(touched_, [&](const auto& entry) { return !transaction_.Unsettled()->FindTable(entry.first); });
    if (transaction_.HasChanges()) {
      CommitToCatalog();
      return std::nullopt;
    }
    LoggedCommit commit{.term = transaction_.BeganIn()};
    for (auto& [id, touched] : touched_) {
      TableWrite write = TakeWrite(id, touched);
      ForeseeIfWorthwhile(write);
      commit.rows += write.Rows();
      if (write.Rows() > 0 || !write.deletions.empty() || !write.marks.empty())
        commit.writes.push_back(std::move(write));
    }
    return commit.writes.empty() ? std::nullopt : std::optional(std::move(commit));
  }

  std::mutex mutex;

 private:
  struct Touched {
    std::shared_ptr<const catalog::TableDefinition> written_for;
    // Rows that are not in the transaction's snapshot yet.
    std::vector<Column> waiting;
    // While all its writes are merges, `applied` has the earlier ones too, to be made again at the commit.
    bool is_blind = true;
    std::vector<Column> applied;
    std::vector<MarkUpdate> marks;
  };

  catalog::Snapshot::Table Find(TableId id) const {
    catalog::Snapshot::Table table = transaction_.Unsettled()->FindTable(id);
    if (!table) throw Error(sqlstate::kUndefinedTable, "the table to write to does not exist");
    return table;
  }

  void AdmitRows(const catalog::TableDefinition& table) const {
    if (transaction_.guard_ != nullptr) transaction_.guard_->AdmitRows(table);
  }

  uint64_t FirstOwnRow(TableId id) const {
    const catalog::Snapshot::Table base = transaction_.Base().FindTable(id);
    return base ? base->BufferEnd() : 0;
  }

  // Returns how many rows it adds.
  uint64_t Apply(TableId id, std::vector<Column> rows, OnKey on_key) {
    uint64_t added = 0;
    transaction_.Preview(id, [&](const TableSnapshot& table) {
      Upserted upserted = Upsert(table, std::move(rows), on_key);
      added = upserted.rows.front().Rows();
      catalog::TableEditor editor(table);
      editor.Kill(upserted.replaced);
      return std::move(editor).Finish(std::move(upserted.rows), FirstOwnRow(id));
    });
    return added;
  }

  void Settle(TableId id, Touched& touched) {
    if (touched.waiting.empty() || !transaction_.Unsettled()->FindTable(id)) return;
    if (touched.is_blind) format::AppendRows(touched.waiting, touched.applied);
    Apply(id, std::exchange(touched.waiting, {}), OnKey::kMerge);
  }

  void StopBeingBlind(TableId id, Touched& touched) {
    touched.is_blind = false;
    touched.applied.clear();
    Settle(id, touched);
  }

  size_t HeldBytes() const {
    const auto snapshot = transaction_.Unsettled();
    size_t bytes = 0;
    for (const auto& [id, touched] : touched_) {
      bytes += format::MemoryBytes(touched.waiting);
      const catalog::Snapshot::Table table = snapshot->FindTable(id);
      if (!table) continue;
      for (const catalog::TabletPosition segment : OwnSegments(*table, FirstOwnRow(id))) {
        bytes += format::MemoryBytes(table->Segment(segment)->Columns());
      }
    }
    return bytes;
  }

  void SpillAll() {
    for (auto& [id, touched] : touched_) {
      if (!transaction_.Unsettled()->FindTable(id)) continue;
      StopBeingBlind(id, touched);
      const catalog::Snapshot::Table table = Find(id);
      const std::vector<catalog::TabletPosition> segments = OwnSegments(*table, FirstOwnRow(id));
      if (segments.empty()) continue;
      transaction_.AddTablets(id, Rewrite(*table, segments, transaction_.tables_.ToolsFor(transaction_, id)).tablets);
      transaction_.Preview(id, [&](const TableSnapshot& spilled) {
        return spilled.WithoutBuffered(FirstOwnRow(id), spilled.BufferEnd());
      });
    }
  }

  TableWrite TakeWrite(TableId id, Touched& touched) {
    const catalog::TableDefinition& definition = Find(id)->Definition();
    const bool may_lose_update = !definition.primary_key.empty() && !definition.Merges() && read_.contains(id);
    if (may_lose_update || !touched.is_blind) StopBeingBlind(id, touched);
    const catalog::Snapshot::Table table = Find(id);
    TableWrite write{
        .definition = table->SharedDefinition(), .is_blind = touched.is_blind, .marks = std::move(touched.marks)};
    if (!touched.is_blind) {
      write.deletions = NetEffect(transaction_.Base().FindTable(id).get(), *table).old_rows_deleted;
      write.rows = LiveRows(*table, OwnSegments(*table, FirstOwnRow(id)));
    } else if (touched.applied.empty()) {
      write.rows = std::move(touched.waiting);
    } else {
      write.rows = std::move(touched.applied);
      format::AppendRows(touched.waiting, write.rows);
    }
    return write;
  }

  // A write that has to wait for the committer anyway does some of its work. This may be a thread that serves lookups,
  // so it is only for tables that are kept in memory.
  void ForeseeIfWorthwhile(TableWrite& write) const {
    const Tables& tables = transaction_.tables_;
    const catalog::TableDefinition& definition = *write.definition;
    if (write.Rows() < kFewestForeseenRows || !write.is_blind || definition.primary_key.empty()) return;
    if (!definition.is_resident || tables.Shared() != nullptr || !tables.committer_->IsBusy()) return;
    const catalog::Snapshot::Table table = tables.Latest()->FindTable(definition.id);
    if (!table || table->SharedDefinition() != write.definition) return;
    write.foresights.push_back({.foresight = std::make_shared<const Foresight>(Foresee(*table, write.rows))});
  }

  // The catalog holds no rows, so those that wait go to tablets first.
  void CommitToCatalog() {
    SpillAll();
    Committer& committer = *transaction_.tables_.committer_;
    std::map<TableId, NetEffect> effects;
    for (const auto& [id, touched] : touched_)
      effects.try_emplace(id, transaction_.Base().FindTable(id).get(), *Find(id));
    committer.CommitToCatalog(transaction_, [&](const catalog::Snapshot& before, const MoveHistory& moves) {
      for (const catalog::Change& change : transaction_.Changes()) RequireWritable(change, before);
      std::vector<catalog::Change> changes;
      for (auto& [id, effect] : effects) {
        if (const catalog::Snapshot::Table latest = before.FindTable(id)) RequireWritable(latest->Definition());
        if (const catalog::Snapshot::Table base = transaction_.Base().FindTable(id)) {
          std::ranges::move(RebaseEffect(effect, *base, *Find(id), before.FindTable(id), moves),
                            std::back_inserter(changes));
        }
        std::ranges::move(effect.new_rows_deleted, std::back_inserter(changes));
        for (MarkUpdate& update : touched_[id].marks) {
          CheckMark(update, committer.ReadMark(id, update.mark.name));
          update.mark.sequence = before.Sequence();
          changes.emplace_back(update.mark);
        }
      }
      return changes;
    });
  }

  Transaction& transaction_;
  std::map<TableId, Touched> touched_;
  std::set<TableId> read_;
};

Transaction::Transaction(Tables& tables, const Guard* guard) : Transaction(tables, tables.Fresh()) { guard_ = guard; }

Transaction::Transaction(Tables& tables, std::shared_ptr<const catalog::Snapshot> base)
    : catalog::Transaction(tables.Catalog(), std::move(base)), tables_(tables), work_(std::make_unique<Work>(*this)) {}

Transaction::~Transaction() = default;

uint64_t Transaction::Write(TableId table, std::vector<Column> columns, OnKey on_key) {
  const std::scoped_lock lock(work_->mutex);
  return work_->Write(table, std::move(columns), on_key);
}

size_t Transaction::SpillBytes() const { return std::min(tables_.MostBufferBytes() / 4, kLargestSpillBytes); }

uint64_t Transaction::Delete(const TableSnapshot& scanned, catalog::TabletPosition tablet,
                             const catalog::RowSet& rows) {
  const std::scoped_lock lock(work_->mutex);
  return work_->Delete(scanned, tablet, rows);
}

void Transaction::NoteRead(TableId table) {
  const std::scoped_lock lock(work_->mutex);
  work_->NoteRead(table);
}

void Transaction::SetMark(catalog::Mark mark, std::string expected) {
  const std::scoped_lock lock(work_->mutex);
  work_->SetMark({std::move(mark), std::move(expected)});
}

void Transaction::Settle() const {
  const std::scoped_lock lock(work_->mutex);
  work_->Settle();
}

void Transaction::Admit(const catalog::Change& change, const catalog::Snapshot& before) const {
  if (guard_ != nullptr) guard_->Admit(change, before);
  RequireWritable(change, before);
}

void Transaction::Commit() {
  const auto outcome = std::make_shared<std::promise<std::exception_ptr>>();
  std::future<std::exception_ptr> waiting = outcome->get_future();
  CommitLater([outcome](std::exception_ptr failure) { outcome->set_value(std::move(failure)); });
  if (const std::exception_ptr failure = waiting.get()) std::rethrow_exception(failure);
}

void Transaction::CommitLater(Done done) {
  std::optional<LoggedCommit> commit;
  std::exception_ptr failure;
  try {
    const std::scoped_lock lock(work_->mutex);
    commit = work_->Finish();
  } catch (...) {
    failure = std::current_exception();
  }
  if (!commit) return done(failure);
  commit->done = std::move(done);
  tables_.committer_->Submit(std::move(*commit));
}

}  // namespace fulmar::table
