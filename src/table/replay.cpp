#include "table/replay.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "catalog/table_editor.h"
#include "table/log_record.h"

namespace fulmar::table {
namespace {

using catalog::TableSnapshot;

// The edit's rows, with the columns that the table has now.
std::vector<format::Column> Conform(TableEdit& edit, const catalog::TableDefinition& table) {
  const size_t count = edit.rows.front().Rows();
  std::vector<format::Column> rows;
  for (const catalog::ColumnDefinition& column : table.columns) {
    const auto logged = std::ranges::find(edit.column_ids, column.id);
    if (logged != edit.column_ids.end()) {
      rows.push_back(std::move(edit.rows[logged - edit.column_ids.begin()]));
    } else {
      rows.emplace_back(column.backfill.EmptyCopy()).Append(column.backfill, std::vector<uint32_t>(count));
    }
  }
  return rows;
}

// A row that is no longer there was moved by a commit of the catalog, which also recorded that it was dead.
TableSnapshot Redo(const TableSnapshot& table, TableEdit& edit) {
  catalog::TableEditor editor(table);
  for (const catalog::RowAddress row : edit.replaced) editor.Kill(row);
  for (const catalog::RowsDeleted& rows : edit.deleted) editor.Kill(rows);
  if (edit.rows.empty()) return std::move(editor).Finish();
  if (edit.first_row != table.BufferEnd()) {
    throw Error(sqlstate::kCorruptData, "the log and the catalog disagree on the buffer of table \"{}\"",
                table.Definition().name);
  }
  return std::move(editor).Finish(Conform(edit, table.Definition()));
}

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

std::unique_ptr<WriteLog> ReplayLog(const std::filesystem::path& folder, catalog::Catalog& catalog,
                                    const catalog::LogReplay& replay, Unflushed& unflushed) {
  Replayer replayer(catalog, replay, unflushed);
  auto log = std::make_unique<WriteLog>(
      folder, replay.start, replay.end,
      [&](LogSequence sequence, std::string_view record) { replayer.Apply(sequence, DecodeRecord(record)); });
  replayer.Finish(log->Last());
  return log;
}

}  // namespace fulmar::table
