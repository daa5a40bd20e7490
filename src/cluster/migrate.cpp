#include "cluster/migrate.h"

#include <set>

#include "base/in_parallel.h"
#include "catalog/metadata_store.h"
#include "catalog/stored_tablets.h"
#include "catalog/tablet_files.h"
#include "cluster/postgres/schema.h"
#include "format/tablet_reader.h"
#include "store/local_store.h"
#include "table/replica/peers.h"
#include "table/tables.h"

namespace fulmar::cluster {
namespace {

void CopyTablets(const table::Tables& tables, store::Store& storage, Migrated& migrated) {
  std::set<std::string> distinct;
  for (const catalog::Snapshot::Table& table : tables.Latest()->Tables()) {
    ++migrated.tables;
    if (table->Definition().IsExternal()) continue;
    migrated.bytes += table->FileBytes();
    for (catalog::TabletPosition tablet = 0; tablet < table->StoredTabletCount(); ++tablet) {
      distinct.insert(table->Stored()->At(tablet).file->Name());
    }
  }
  migrated.tablets = distinct.size();
  const std::vector names(distinct.begin(), distinct.end());
  const store::Store& source = tables.Catalog().Files().Store();
  InParallel(names.size(), [&](size_t index) {
    const SharedBytes bytes = source.ReadOriginal(names[index]);
    format::TabletReader(source.Location(names[index]), bytes).CheckPages();
    store::WriteOnce(storage, names[index], bytes.view);
  });
}

void AddState(catalog::MetadataStore& metadata, const catalog::MetadataStore::State& state, const SetUp::Add& add) {
  std::ranges::for_each(state.definitions, add);
  std::ranges::for_each(state.flushes, add);
  for (const catalog::Change& definition : state.definitions) {
    const auto* table = std::get_if<catalog::TableDefinition>(&definition);
    if (table == nullptr) continue;
    metadata.VisitTablets(table->id, state.last_commit, [&](catalog::TabletRecord tablet) {
      add(catalog::TabletAdded{table->id, std::move(tablet)});
    });
    metadata.VisitDeletions(table->id, add);
    metadata.VisitMarks(table->id, add);
  }
  // No id is used twice, not even that of an object which has been dropped.
  add(catalog::ObjectDropped{state.last_object + 1});
}

std::string PeersOf(const std::filesystem::path& folder) {
  if (!std::filesystem::exists(folder / table::replica::kPeersFile)) return "";
  return std::string(store::LocalStore(folder).Read(table::replica::kPeersFile).view);
}

}  // namespace

Migrated Migrate(table::Tables& tables, const std::filesystem::path& folder, const std::string& catalog_url,
                 const std::string& storage_url) {
  SetUp set_up(catalog_url, storage_url);
  if (!set_up.IsEmpty()) {
    throw Error(sqlstate::kInUse, "the catalog in PostgreSQL already holds a cluster; migrate into a new database");
  }
  for (const catalog::Snapshot::Table& table : tables.Latest()->Tables()) tables.Flush(table->Definition().id);
  Migrated migrated;
  CopyTablets(tables, *set_up.storage, migrated);
  catalog::MetadataStore& metadata = tables.Catalog().Metadata();
  const catalog::MetadataStore::State state = metadata.Load();
  set_up.Fill({.number = state.last_commit, .log_end = state.log_end, .log_start = state.log_end + 1}, PeersOf(folder),
              [&](const SetUp::Add& add) { AddState(metadata, state, add); });
  return migrated;
}

}  // namespace fulmar::cluster
