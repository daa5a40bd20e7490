#include "table/unflushed.h"

#include <algorithm>

namespace fulmar::table {
namespace {

using catalog::LogSequence;

std::optional<LogSequence> FirstNeededBy(const Unflushed::Table& table, std::span<const catalog::Change> changes,
                                         const catalog::Snapshot& after) {
  if (!after.FindTable(table.id)) return std::nullopt;
  LogSequence first = table.first;
  for (const catalog::Change& change : changes) {
    const auto* flush = std::get_if<catalog::BufferFlushed>(&change);
    if (flush != nullptr && flush->table == table.id) first = std::max(first, flush->sequence + 1);
  }
  return first <= table.last ? std::optional(first) : std::nullopt;
}

}  // namespace

void Unflushed::NoteRecord(catalog::TableId table, LogSequence sequence) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = tables_.try_emplace(table);
  if (is_new) entry->second.first = {.id = table, .first = sequence, .since = std::chrono::steady_clock::now()};
  entry->second.first.last = sequence;
}

void Unflushed::SetMark(catalog::Mark mark) {
  const std::scoped_lock lock(mutex_);
  MarkMap& marks = tables_.at(mark.table).second;
  const std::string name = mark.name;
  marks.insert_or_assign(name, std::move(mark));
}

void Unflushed::NoteCommit(std::span<const catalog::Change> changes, const catalog::Snapshot& after) {
  const std::scoped_lock lock(mutex_);
  for (const catalog::Change& change : changes) {
    const auto* mark = std::get_if<catalog::Mark>(&change);
    const auto table = mark != nullptr ? tables_.find(mark->table) : tables_.end();
    if (table != tables_.end()) table->second.second.erase(mark->name);
  }
  for (auto entry = tables_.begin(); entry != tables_.end();) {
    Table& table = entry->second.first;
    const std::optional<LogSequence> first = FirstNeededBy(table, changes, after);
    if (first && *first != table.first) table = {table.id, *first, table.last, std::chrono::steady_clock::now()};
    entry = first ? std::next(entry) : tables_.erase(entry);
  }
}

std::vector<Unflushed::Table> Unflushed::Tables() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Table> tables;
  for (const auto& [id, entry] : tables_) tables.emplace_back(entry.first).marks = entry.second.size();
  return tables;
}

std::optional<std::string> Unflushed::FindMark(catalog::TableId table, const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = tables_.find(table);
  if (entry == tables_.end()) return std::nullopt;
  const auto mark = entry->second.second.find(name);
  return mark == entry->second.second.end() ? std::nullopt : std::optional(mark->second.value);
}

std::vector<catalog::Mark> Unflushed::Marks(catalog::TableId table) const {
  const std::scoped_lock lock(mutex_);
  std::vector<catalog::Mark> marks;
  const auto entry = tables_.find(table);
  if (entry == tables_.end()) return marks;
  for (const auto& [name, mark] : entry->second.second) marks.push_back(mark);
  return marks;
}

void Unflushed::AddFlush(const catalog::TableSnapshot& latest, const catalog::BufferFlushed& flush,
                         std::vector<catalog::Change>& changes) const {
  for (auto& [tablet, rows] : latest.DeadOnlyInLog()) {
    changes.emplace_back(catalog::RowsDeleted{flush.table, {tablet, 0}, std::move(rows)});
  }
  for (catalog::Mark& mark : Marks(flush.table)) changes.emplace_back(std::move(mark));
  changes.emplace_back(flush);
}

std::optional<LogSequence> Unflushed::FirstNeeded(std::span<const catalog::Change> changes,
                                                  const catalog::Snapshot& after) const {
  std::optional<LogSequence> earliest;
  for (const Table& table : Tables()) {
    const std::optional<LogSequence> first = FirstNeededBy(table, changes, after);
    if (first && (!earliest || *first < *earliest)) earliest = first;
  }
  return earliest;
}

}  // namespace fulmar::table
