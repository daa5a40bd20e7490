#include "table/commit_group.h"

#include <algorithm>

#include "base/error.h"

namespace fulmar::table {
namespace {

constexpr auto kById = [](const catalog::Snapshot::Table& table) { return table->Definition().id; };

// The cost of a write is mostly that of its segment and snapshot, so blind ones to a table are made as one.
bool CanJoin(const LoggedCommit& commit) {
  return std::ranges::all_of(commit.writes,
                             [](const TableWrite& write) { return write.is_blind && write.marks.empty(); });
}

// Nothing if two of them saw a table differently.
std::optional<std::vector<TableWrite>> Joined(std::span<const LoggedCommit> commits) {
  std::vector<TableWrite> joined;
  for (const LoggedCommit& commit : commits) {
    for (const TableWrite& write : commit.writes) {
      const auto same =
          std::ranges::find(joined, write.definition->id, [](const auto& other) { return other.definition->id; });
      if (same != joined.end() && same->definition != write.definition) return std::nullopt;
      TableWrite& all = same != joined.end() ? *same : joined.emplace_back(write.definition);
      for (const auto& [first_row, foresight] : write.foresights)
        all.foresights.push_back({all.Rows() + first_row, foresight});
      format::AppendRows(write.rows, all.rows);
    }
  }
  return joined;
}

}  // namespace

void CheckMark(const MarkUpdate& update, const std::string& value) {
  if (value != update.expected) throw Error(sqlstate::kConflict, "another transaction has made the same write");
}

CommitGroup::CommitGroup(const catalog::Snapshot& latest, const MoveHistory& moves, MarkReader read_mark)
    : latest_(latest), moves_(moves), read_mark_(std::move(read_mark)), record_(StartRecord(latest.Number())) {}

void CommitGroup::Apply(std::span<LoggedCommit> commits) {
  while (!commits.empty()) {
    const size_t count = std::max<size_t>(std::ranges::find_if_not(commits, CanJoin) - commits.begin(), 1);
    ApplyTogether(commits.first(count));
    commits = commits.subspan(count);
  }
}

void CommitGroup::ApplyTogether(std::span<LoggedCommit> commits) {
  try {
    if (commits.size() == 1) return ApplyAtomically(std::move(commits.front().writes));
    if (auto joined = Joined(commits)) return ApplyAtomically(std::move(*joined));
  } catch (...) {
    if (commits.size() == 1) commits.front().failure = std::current_exception();
  }
  if (commits.size() == 1) return;
  ApplyTogether(commits.first(commits.size() / 2));
  ApplyTogether(commits.subspan(commits.size() / 2));
}

void CommitGroup::ApplyAtomically(std::vector<TableWrite> writes) {
  std::vector<catalog::Snapshot::Table> changed;
  std::vector<catalog::Mark> marks;
  const size_t old_size = record_.size();
  try {
    for (TableWrite& write : writes) {
      for (const MarkUpdate& update : write.marks) {
        const auto own = marks_.find({update.mark.table, update.mark.name});
        CheckMark(update, own != marks_.end() ? own->second.value : read_mark_(update.mark.table, update.mark.name));
        marks.push_back(update.mark);
      }
      const catalog::Snapshot::Table table = Find(write.definition->id);
      changed.push_back(ApplyWrite(table, std::move(write), moves_, &record_).table);
    }
  } catch (...) {
    record_.resize(old_size);
    throw;
  }
  for (catalog::Snapshot::Table& table : changed) {
    const auto old = std::ranges::find(tables_, kById(table), kById);
    (old != tables_.end() ? *old : tables_.emplace_back()) = std::move(table);
  }
  for (const catalog::Mark& mark : marks) marks_.insert_or_assign({mark.table, mark.name}, mark);
}

catalog::Snapshot::Table CommitGroup::Find(catalog::TableId table) const {
  const auto changed = std::ranges::find(tables_, table, kById);
  return changed != tables_.end() ? *changed : latest_.FindTable(table);
}

std::vector<catalog::Mark> CommitGroup::Marks() const {
  std::vector<catalog::Mark> marks;
  marks.reserve(marks_.size());
  for (const auto& [key, mark] : marks_) marks.push_back(mark);
  return marks;
}

}  // namespace fulmar::table
