#include "table/replica/objects.h"

#include <algorithm>

#include "base/struct_codec.h"
#include "catalog/change_codec.h"
#include "catalog/stored_tablets.h"
#include "format/hash.h"
#include "table/tables.h"

namespace fulmar::table::replica {
namespace {

// Calls `use` with the definition that a change is.
template <typename Result, typename Change, typename Use>
Result WithDefinition(Change& change, Use use) {
  return std::visit(
      [&](auto& kind) -> Result {
        if constexpr (requires { kind.lineage; }) {
          return use(kind);
        } else {
          throw Error(sqlstate::kCorruptData, "a message of replication has no definition where it should");
        }
      },
      change);
}

}  // namespace

bool IsReplicated(const catalog::Mark& mark) { return !mark.name.starts_with("local:"); }

Object::Object(catalog::Change definition) : definition_(std::move(definition)) { Lineage(); }

Object Object::Decode(std::string_view bytes) {
  return Object(catalog::DecodeChange(bytes).value_or(catalog::ObjectDropped()));
}

std::optional<Object> Object::Find(const catalog::Snapshot& snapshot, const Name& name) {
  if (name.name.empty()) {
    const auto schema = snapshot.FindSchema(name.schema);
    return schema ? std::optional(Object(*schema)) : std::nullopt;
  }
  if (const auto table = snapshot.FindTable(name.schema, name.name)) return Object(table->Definition());
  const auto view = snapshot.FindView(name.schema, name.name);
  return view ? std::optional(Object(*view)) : std::nullopt;
}

Name Object::FullName() const {
  return WithDefinition<Name>(definition_, [](const auto& object) {
    if constexpr (requires { object.schema; }) {
      return Name{object.schema, object.name};
    } else {
      return Name{object.name};
    }
  });
}

const catalog::Lineage& Object::Lineage() const {
  return *WithDefinition<const catalog::Lineage*>(definition_, [](const auto& object) { return &object.lineage; });
}

std::string Object::Origin(const std::string& database) const {
  return Lineage().origin.empty() ? fmt::format("{}-{}", database, Id()) : Lineage().origin;
}

uint64_t Object::Hash() const { return format::HashBytes(catalog::EncodeChange(With(0, {}).definition_)); }

Object Object::With(catalog::ObjectId id, catalog::Lineage lineage) const {
  Object other = *this;
  WithDefinition<void>(other.definition_, [&](auto& object) {
    object.id = id;
    object.lineage = std::move(lineage);
  });
  return other;
}

Object Object::Renamed(const Name& name) const {
  Object other = *this;
  WithDefinition<void>(other.definition_, [&](auto& object) {
    if constexpr (requires { object.schema; }) object.schema = name.schema;
    object.name = name.name;
  });
  return other;
}

void VisitObjects(const catalog::Snapshot& snapshot, const std::function<void(const Object&)>& visit) {
  for (const auto& schema : snapshot.Schemas()) visit(Object(*schema));
  for (const auto& table : snapshot.Tables()) visit(Object(table->Definition()));
  for (const auto& schema : snapshot.Schemas()) {
    for (const auto& view : snapshot.Views(schema->name)) visit(Object(*view));
  }
}

std::optional<Name> NameOf(const catalog::Snapshot& snapshot, catalog::ObjectId id) {
  if (const auto table = snapshot.FindTable(id)) return Name{table->Definition().schema, table->Definition().name};
  if (const auto view = snapshot.FindView(id)) return Name{view->schema, view->name};
  const auto schema = std::ranges::find(snapshot.Schemas(), id, [](const auto& each) { return each->id; });
  return schema != snapshot.Schemas().end() ? std::optional(Name{(*schema)->name}) : std::nullopt;
}

Position PositionOf(const std::string& database, const catalog::Snapshot& snapshot, const catalog::TableSnapshot& table,
                    uint64_t definition_hash) {
  const size_t tablets = table.StoredTabletCount();
  const catalog::TabletId last_tablet = tablets == 0 ? 0 : table.Stored()->At(tablets - 1).id;
  const std::vector<uint64_t> state = {
      definition_hash, format::HashBytes(database), table.BufferStart(), table.BufferEnd(), table.Rows(), tablets,
      last_tablet};
  return {database,
          snapshot.Number(),
          snapshot.Sequence(),
          table.BufferEnd(),
          table.Rows(),
          definition_hash,
          format::HashBytes(EncodeFields(state))};
}

std::vector<Listed> ListObjects(const std::string& database, const catalog::Snapshot& snapshot,
                                std::span<const std::string> patterns) {
  std::vector<Listed> objects;
  VisitObjects(snapshot, [&](const Object& object) {
    if (!IsSelected(patterns, object.FullName())) return;
    const uint64_t hash = object.Hash();
    const bool is_table = object.AsTable() != nullptr;
    objects.push_back({object.FullName(), is_table, object.Lineage().is_replica, object.Origin(database), hash,
                       is_table ? PositionOf(database, snapshot, *snapshot.TableOf(object.Id()), hash).stamp : hash});
  });
  return objects;
}

// The catalog's version covers this.
std::string EncodePosition(const Position& position) { return EncodeFields(position); }

std::optional<Position> StoredPosition(const Tables& tables, catalog::TableId table) {
  const std::string stored = tables.ReadMark(table, kPositionMark);
  return stored.empty() ? std::nullopt : std::optional(DecodeFields<Position>(stored));
}

}  // namespace fulmar::table::replica
