#include "table/mirrored.h"

#include <ranges>

#include "base/byte_codec.h"
#include "table/redo.h"

namespace fulmar::table {
namespace {

constexpr const char* kTentativeMark = "local:tentative";

}  // namespace

catalog::Snapshot Mirrored::Finish(const catalog::Snapshot& snapshot, catalog::LogSequence sequence) {
  std::map<catalog::TableId, catalog::Snapshot::Table> edited;
  for (TableEdit& edit : edits) {
    catalog::Snapshot::Table& table = edited.try_emplace(edit.table, snapshot.TableOf(edit.table)).first->second;
    table = std::make_shared<const catalog::TableSnapshot>(Redo(*table, edit));
  }
  const auto tables = edited | std::views::values;
  catalog::Snapshot finished = snapshot.WithTables(std::vector(tables.begin(), tables.end()), sequence);
  for (const auto& [id, count] : rows) {
    const catalog::TableSnapshot& table = *finished.TableOf(id);
    if (table.Rows() == count) continue;
    throw Error(sqlstate::kInternal, R"(table "{}" would have {} rows where its source has {})",
                table.Definition().name, table.Rows(), count);
  }
  return finished;
}

catalog::Mark TentativeMark(catalog::TableId table) { return {table, kTentativeMark}; }

bool IsTentative(const TableEdit& edit) { return !edit.marks.empty() && edit.marks.front().name == kTentativeMark; }

catalog::Mark AcceptedMark(catalog::TableId table, std::string_view earlier, catalog::LogSequence first_needed,
                           catalog::LogSequence record) {
  catalog::Mark mark{table, kAcceptedMark};
  for (ByteReader records(earlier); !records.AtEnd();) {
    if (const catalog::LogSequence kept = records.Number(); kept >= first_needed) PutNumber(kept, mark.value);
  }
  PutNumber(record, mark.value);
  return mark;
}

bool IsAccepted(const std::optional<catalog::Mark>& accepted, catalog::LogSequence record) {
  if (!accepted) return false;
  for (ByteReader records(accepted->value); !records.AtEnd();) {
    if (records.Number() == record) return true;
  }
  return false;
}

}  // namespace fulmar::table
