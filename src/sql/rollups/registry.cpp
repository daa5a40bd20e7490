#include "sql/rollups/registry.h"

#include <algorithm>

#include "base/log.h"
#include "sql/errors.h"
#include "table/tables.h"

namespace fulmar::sql::rollups {
namespace {

// Files that stay are removed when the database is next opened.
template <typename Removal>
void TryRemoving(Removal remove) {
  try {
    remove();
  } catch (const Error& error) {
    Log(LogLevel::kWarning, "the files of a dropped materialized view stay for now: {}", error.what());
  }
}

void RemoveFiles(const table::Tables& tables, const std::set<std::string>& names) {
  for (const std::string& name : names) tables.Catalog().Files().Store().Remove(name);
}

}  // namespace

void Registry::Register(duckdb::DatabaseInstance& database, table::Tables& tables) {
  database.GetObjectCache().GetOrCreate<Registry>(ObjectType(), database, tables);
}

Registry& Registry::Of(duckdb::DatabaseInstance& database) {
  return *database.GetObjectCache().Get<Registry>(ObjectType());
}

Registry::Registry(duckdb::DatabaseInstance& database, table::Tables& tables) : database_(database), tables_(tables) {
  auto files = table::ListRollupFiles(tables.Catalog().Files().Store());
  files.erase("");
  if (files.empty()) return;
  for (const catalog::Snapshot::Table& table : tables.Latest()->Tables()) {
    const catalog::TableId id = table->Definition().id;
    for (const catalog::RollupDefinition& rollup : table->Definition().rollups) {
      if (auto own = files.extract(table::RollupPrefix(id, rollup.id))) {
        entries_[{id, rollup.id}].files = std::move(own.mapped());
      }
    }
  }
  for (const auto& unclaimed : files) TryRemoving([&] { RemoveFiles(tables_, unclaimed.second); });
}

std::shared_ptr<Rollup> Registry::Get(const catalog::TableDefinition& table, const catalog::RollupDefinition& rollup) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[{table.id, rollup.id}];
  if (entry.rollup) return entry.rollup;
  try {
    entry.rollup = std::make_shared<Rollup>(database_, tables_, table, rollup, entry.files);
  } catch (const duckdb::Exception& exception) {
    throw FromDuckDb(duckdb::ErrorData(exception));
  }
  entry.files.clear();
  return entry.rollup;
}

void Registry::Update(catalog::TableId table, Rollup::Effort effort, const table::Pace& pace) {
  // A snapshot that was held throughout would keep the files that compaction replaces.
  std::shared_ptr<const catalog::TableDefinition> definition;
  if (const catalog::Snapshot::Table latest = tables_.Latest()->FindTable(table))
    definition = latest->SharedDefinition();
  if (!definition) return;
  for (const catalog::RollupDefinition& rollup : definition->rollups) {
    if (Get(*definition, rollup)->Update(effort, pace)) continue;
    const std::scoped_lock lock(mutex_);
    unfinished_.insert(table);
  }
}

std::set<catalog::TableId> Registry::TakeUnfinished() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(unfinished_, {});
}

std::set<catalog::TableId> Registry::InDemand() {
  const std::scoped_lock lock(mutex_);
  std::set<catalog::TableId> tables;
  for (const auto& [name, entry] : entries_) {
    if (entry.rollup && entry.rollup->IsInDemand()) tables.insert(name.first);
  }
  return tables;
}

void Registry::CatchUp(catalog::TableId table, const table::Pace& pace) {
  std::vector<std::shared_ptr<Rollup>> rollups;
  {
    const std::scoped_lock lock(mutex_);
    for (auto entry = entries_.lower_bound({table, ""}); entry != entries_.end() && entry->first.first == table;
         ++entry) {
      if (entry->second.rollup) rollups.push_back(entry->second.rollup);
    }
  }
  for (const std::shared_ptr<Rollup>& rollup : rollups) rollup->CatchUp(pace);
}

void Registry::RetireDropped() {
  std::vector<Entry> dropped;
  {
    const std::scoped_lock lock(mutex_);
    // Taken under the lock, it has each rollup that was committed when it was asked for.
    const auto latest = tables_.Latest();
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      const catalog::Snapshot::Table table = latest->FindTable(entry->first.first);
      const bool exists = table && std::ranges::count(table->Definition().rollups, entry->first.second,
                                                      &catalog::RollupDefinition::id) > 0;
      if (!exists) dropped.push_back(std::move(entry->second));
      entry = exists ? std::next(entry) : entries_.erase(entry);
    }
  }
  for (const Entry& entry : dropped) {
    TryRemoving([&] { entry.rollup ? entry.rollup->Retire() : RemoveFiles(tables_, entry.files); });
  }
}

std::vector<table::Problem> Registry::Check(const table::Pace& pace) {
  std::vector<table::Problem> problems;
  try {
    auto files = table::ListRollupFiles(tables_.Catalog().Files().Store());
    for (const std::string& name : files[""]) {
      problems.push_back({"", name, "it is a stray file: no materialized view has one of such a name"});
    }
  } catch (const Error& error) {
    problems.push_back({"", table::kRollupFolder, error.what()});
  }
  for (const catalog::Snapshot::Table& table : tables_.Latest()->Tables()) {
    for (const catalog::RollupDefinition& rollup : table->Definition().rollups) {
      const std::string name = rollup.schema + "." + rollup.name;
      try {
        for (table::Problem& problem : Get(table->Definition(), rollup)->Check(pace)) {
          problems.push_back(
              {name, std::move(problem.file), problem.description + "; REFRESH MATERIALIZED VIEW computes it again"});
        }
      } catch (const Error& error) {
        if (error.State() == sqlstate::kCancelled) throw;
        problems.push_back({name, table::kRollupFolder, error.what()});
      }
    }
  }
  return problems;
}

}  // namespace fulmar::sql::rollups
