#include "table/replica/plan.h"

#include <algorithm>
#include <utility>

#include "catalog/stored_tablets.h"
#include "catalog/tablet_name.h"
#include "table/replica/divergence.h"

namespace fulmar::table::replica {

FilesByOrigin FilesOf(const catalog::Snapshot& snapshot, std::span<const Name> names) {
  FilesByOrigin files;
  for (const Name& name : names) {
    const catalog::Snapshot::Table table = snapshot.FindTable(name.schema, name.name);
    if (!table || table->Definition().IsExternal()) continue;
    for (catalog::TabletPosition tablet = 0; tablet < table->StoredTabletCount(); ++tablet) {
      const std::shared_ptr<catalog::TabletFile>& file = table->Stored()->At(tablet).file;
      files.emplace(catalog::OriginOfTablet(file->Name()), file);
    }
  }
  return files;
}

bool Governs(const Follow& following, const catalog::Lineage& lineage) {
  return lineage.is_replica && lineage.source == following.source;
}

Error NameIsTaken(const Name& name) {
  return {sqlstate::kDuplicateTable,
          "the target has a {} that is not a replica of this source; rename it, or pass "
          "--overwrite to have it set aside",
          name.Text()};
}

Plan::Plan(Surroundings surroundings, catalog::Transaction& transaction, std::span<const Delta> deltas)
    : here_(surroundings), transaction_(transaction), snapshot_(transaction.Current()) {
  Pair(deltas);
  if (!applied.stale.empty()) return;
  MakeRoom();
  for (const Delta& delta : deltas) {
    if (!delta.origin.empty()) RequireSchema(delta.name.schema, {.is_replica = true, .source = here_.following.source});
  }
  for (const Wanted& wanted : wanted_) Bring(wanted);
  DropSchemas(deltas);
}

void Plan::Pair(std::span<const Delta> deltas) {
  for (const Delta& delta : deltas) {
    if (delta.name.name.empty()) continue;
    names_.push_back(delta.name);
    if (const auto own = Object::Find(*snapshot_, delta.name)) unpaired_.emplace(own->Origin(here_.database), *own);
    if (!delta.origin.empty()) wanted_.push_back({delta, Object::Decode(delta.definition)});
  }
  for (Wanted& wanted : wanted_) {
    const auto own = unpaired_.find(wanted.delta.origin);
    if (own != unpaired_.end() && own->second.Lineage().is_replica) wanted.own = own->second;
    if (!CanFollow(wanted)) applied.stale.push_back(wanted.delta.name);
    if (!wanted.own || !applied.stale.empty()) continue;
    if (std::optional<std::string> divergence = DivergenceOf(wanted)) {
      divergences_.emplace(wanted.delta.origin, std::move(*divergence));
      wanted.own.reset();
    } else {
      unpaired_.erase(own);
    }
  }
}

bool Plan::CanFollow(const Wanted& wanted) const {
  if (wanted.delta.base == 0) return true;
  const auto last = wanted.own ? here_.progress.find(wanted.own->Id()) : here_.progress.end();
  return last != here_.progress.end() && last->second.session == here_.following.session &&
         last->second.token == wanted.delta.base && last->second.Holds(*snapshot_->TableOf(last->first));
}

std::optional<std::string> Plan::DivergenceOf(const Wanted& wanted) const {
  const Object& own = wanted.own.value();
  if (own.AsTable() == nullptr) {
    const bool differs = own.Lineage().is_deposed && own.Hash() != wanted.object.Hash();
    return differs ? std::optional("the new primary has another definition of it") : std::nullopt;
  }
  if (wanted.delta.base != 0) return std::nullopt;
  return FindDivergence(here_.tables, here_.database, *snapshot_, own, wanted.delta);
}

void Plan::MakeRoom() {
  std::set<Name> needed;
  for (const Wanted& wanted : wanted_) {
    needed.insert(wanted.delta.name);
    if (!wanted.own || wanted.own->FullName() == wanted.delta.name) continue;
    // Two may be swapping their names.
    const Name passing{wanted.own->FullName().schema, fmt::format("{} being renamed", wanted.delta.origin)};
    mirrored.changes.push_back(wanted.own->Renamed(passing).Definition());
    moved_.insert(wanted.own->Id());
  }
  for (const auto& [origin, object] : unpaired_) {
    if (const auto divergence = divergences_.find(origin); divergence != divergences_.end()) {
      SetAside(object, divergence->second);
    } else if (!Governs(here_.following, object.Lineage())) {
      if (!needed.contains(object.FullName())) continue;
      if (!here_.following.may_overwrite) throw NameIsTaken(object.FullName());
      SetAside(object, "a replica has taken its name");
    } else if (object.Lineage().is_deposed) {
      SetAside(object, "the new primary does not have it");
    } else {
      mirrored.changes.emplace_back(catalog::ObjectDropped{object.Id()});
    }
    moved_.insert(object.Id());
    gone.push_back(object.Id());
  }
}

void Plan::SetAside(const Object& object, const std::string& reason) {
  const Name name{std::string(kSetAsideSchema), fmt::format("{}_{}", object.FullName().name, object.Id())};
  RequireSchema(name.schema, {});
  catalog::Change definition = object.With(object.Id(), {}).Renamed(name).Definition();
  if (auto* table = std::get_if<catalog::TableDefinition>(&definition)) {
    // Nothing may add to its rows or expire them, and its rollups' names are the replica's now.
    table->streams.clear();
    table->rules.clear();
    table->rollups.clear();
    table->is_resident = false;
    mirrored.edits.push_back({.table = table->id, .marks = {{table->id, kSetAsideMark, reason}}});
  }
  mirrored.changes.push_back(std::move(definition));
  applied.notes.push_back(fmt::format("{} is set aside as {}: {}", object.FullName().Text(), name.Text(), reason));
}

void Plan::RequireSchema(const std::string& schema, catalog::Lineage lineage) {
  if (snapshot_->FindSchema(schema) || !new_schemas_.insert({schema}).second) return;
  mirrored.changes.emplace_back(catalog::SchemaDefinition{transaction_.NewId(), schema, std::move(lineage)});
}

void Plan::Bring(const Wanted& wanted) {
  const Delta& delta = wanted.delta;
  const Object object = wanted.object.With(wanted.own ? wanted.own->Id() : transaction_.NewId(),
                                           {delta.origin, /*is_replica=*/true, here_.following.source});
  if (!wanted.own || wanted.own->Lineage() != object.Lineage() || wanted.own->Hash() != object.Hash()) {
    mirrored.changes.push_back(object.Definition());
  }
  if (object.AsTable() == nullptr) return;
  const catalog::Snapshot::Table table =
      wanted.own ? snapshot_->TableOf(object.Id()) : std::make_shared<const catalog::TableSnapshot>(*object.AsTable());
  TablePlan rows{transaction_, here_.unflushed, std::bind_front(&Plan::FindFile, this), mirrored};
  Progress& next = progress[object.Id()];
  next = rows.Add(*table, delta.base == 0 ? nullptr : &here_.progress.at(object.Id()), delta);
  next.session = here_.following.session;
}

// One that holds objects of the user's own stays.
void Plan::DropSchemas(std::span<const Delta> deltas) {
  for (const Delta& delta : deltas) {
    const auto schema =
        delta.name.name.empty() && delta.origin.empty() ? snapshot_->FindSchema(delta.name.schema) : nullptr;
    if (!schema || !Governs(here_.following, schema->lineage)) continue;
    const auto table_goes = [&](const auto& table) { return moved_.contains(table->Definition().id); };
    const auto view_goes = [&](const auto& view) { return moved_.contains(view->id); };
    if (std::ranges::all_of(snapshot_->Tables(schema->name), table_goes) &&
        std::ranges::all_of(snapshot_->Views(schema->name), view_goes)) {
      mirrored.changes.emplace_back(catalog::ObjectDropped{schema->id});
    }
  }
}

std::shared_ptr<catalog::TabletFile> Plan::FindFile(const std::string& origin) {
  if (auto arrived = here_.inbox.Find(origin)) return arrived;
  if (!own_files_) own_files_ = FilesOf(*snapshot_, names_);
  const auto own = own_files_->find(origin);
  if (own == own_files_->end()) throw Error(sqlstate::kUndefinedFile, "a tablet has not reached the target");
  return own->second;
}

}  // namespace fulmar::table::replica
