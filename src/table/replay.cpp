#include "table/replay.h"

#include <map>

#include "base/error.h"
#include "table/log_record.h"
#include "table/mirrored.h"
#include "table/redo.h"

namespace fulmar::table {
namespace {

using catalog::TableSnapshot;

class Replayer {
 public:
  Replayer(catalog::Catalog& catalog, const catalog::LogReplay& replay, Unflushed& unflushed)
      : catalog_(catalog), replay_(replay), unflushed_(unflushed), base_(catalog.Latest()) {
    for (const catalog::Snapshot::Table& table : base_->Tables()) tables_.emplace(table->Definition().id, table);
  }

  void Apply(LogSequence sequence, LogRecord record) {
    if (record.after_commit > base_->Number()) {
      throw Error(sqlstate::kCorruptData,
                  "the catalog is at commit {}, but the log was written after commit {}; restore catalog.db and "
                  "catalog.db-wal",
                  base_->Number(), record.after_commit);
    }
    for (TableEdit& edit : record.edits) {
      const auto table = tables_.find(edit.table);
      const auto flush = replay_.flushes.find(edit.table);
      if (table == tables_.end() || (flush != replay_.flushes.end() && sequence <= flush->second.sequence)) continue;
      if (IsTentative(edit)) {
        if (!IsAccepted(catalog_.ReadMark(edit.table, kAcceptedMark), sequence)) continue;
        edit.marks.clear();
      }
      table->second = std::make_shared<const TableSnapshot>(Redo(*table->second, edit));
      unflushed_.NoteRecord(edit.table, sequence);
      for (catalog::Mark& mark : edit.marks) {
        mark.sequence = sequence;
        const std::optional<catalog::Mark> stored = catalog_.ReadMark(mark.table, mark.name);
        if (!stored || stored->sequence < sequence) unflushed_.SetMark(std::move(mark));
      }
    }
  }

  void Finish(LogSequence last) {
    for (const catalog::RowsDeleted& rows : replay_.buffer_deletions) {
      TableEdit edit{.deleted = {rows}};
      tables_.at(rows.table) = std::make_shared<const TableSnapshot>(Redo(*tables_.at(rows.table), edit));
    }
    std::vector<catalog::Snapshot::Table> changed;
    for (const Unflushed::Table& table : unflushed_.Tables()) changed.push_back(tables_.at(table.id));
    catalog_.Publish(std::make_shared<const catalog::Snapshot>(base_->WithTables(changed, last)));
  }

 private:
  catalog::Catalog& catalog_;
  const catalog::LogReplay& replay_;
  Unflushed& unflushed_;
  std::shared_ptr<const catalog::Snapshot> base_;
  std::map<catalog::TableId, catalog::Snapshot::Table> tables_;
};

}  // namespace

std::unique_ptr<RecordLog> ReplayLog(const LogOpener& open, catalog::Catalog& catalog, const catalog::LogReplay& replay,
                                     Unflushed& unflushed) {
  Replayer replayer(catalog, replay, unflushed);
  auto log =
      open([&](LogSequence sequence, std::string_view record) { replayer.Apply(sequence, DecodeRecord(record)); });
  replayer.Finish(log->Last());
  return log;
}

}  // namespace fulmar::table
