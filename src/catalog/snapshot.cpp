#include "catalog/snapshot.h"

#include <algorithm>
#include <compare>
#include <utility>

#include "base/error.h"
#include "catalog/table_editor.h"
#include "catalog/tablet_run.h"

namespace fulmar::catalog {
namespace {

std::weak_ordering CompareNames(std::string_view left, std::string_view right) {
  const auto fold = [](unsigned char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(), right.end(),
                                                [&](char one, char other) { return fold(one) <=> fold(other); });
}

FullName FullNameOf(const Snapshot::Schema& schema) { return {schema->name, {}}; }
FullName FullNameOf(const Snapshot::View& view) { return {view->schema, view->name}; }
constexpr auto kByName = [](const auto& object) { return FullNameOf(object); };
constexpr auto kBySchema = [](const Snapshot::View& view) { return FullName{view->schema, {}}; };
constexpr auto kById = [](const auto& object) { return object->id; };

template <typename Object>
Object Find(const std::vector<Object>& objects, const FullName& name) {
  const auto found = std::ranges::lower_bound(objects, name, {}, kByName);
  return found != objects.end() && FullNameOf(*found) == name ? *found : nullptr;
}

template <typename Object>
Object Find(const std::vector<Object>& objects, ObjectId id) {
  const auto found = std::ranges::find(objects, id, kById);
  return found != objects.end() ? *found : nullptr;
}

// Removes the object that has this id, and returns it. Null when there is none.
template <typename Object>
Object Take(std::vector<Object>& objects, ObjectId id) {
  const auto found = std::ranges::find(objects, id, kById);
  if (found == objects.end()) return nullptr;
  Object taken = std::move(*found);
  objects.erase(found);
  return taken;
}

template <typename Value>
void Insert(std::vector<std::shared_ptr<const Value>>& objects, Value value) {
  auto object = std::make_shared<const Value>(std::move(value));
  const auto place = std::ranges::lower_bound(objects, FullNameOf(object), {}, kByName);
  objects.insert(place, std::move(object));
}

using FileFinder = Snapshot::FileFinder;

TableSnapshot Changed(const TableSnapshot& table, const std::vector<const TabletAdded*>& added,
                      const FileFinder& find_file) {
  std::vector<NewTablet> tablets;
  tablets.reserve(added.size());
  for (const TabletAdded* change : added) {
    const TabletRecord& record = change->tablet;
    tablets.push_back(record.external ? NewTablet::OfExternal(record) : NewTablet{&record, find_file(record.file)});
  }
  return table.Appended(tablets);
}

TableSnapshot Changed(const TableSnapshot& table, const std::vector<const TabletRemoved*>& removed,
                      const FileFinder& /*find_file*/) {
  std::vector<TabletId> ids(removed.size());
  std::ranges::transform(removed, ids.begin(), &TabletRemoved::tablet);
  return table.WithoutTablets(ids);
}

TableSnapshot Changed(const TableSnapshot& table, const std::vector<const RowsDeleted*>& deleted,
                      const FileFinder& /*find_file*/) {
  TableEditor editor(table);
  for (const RowsDeleted* rows : deleted) editor.KillInCatalog(*rows);
  return std::move(editor).Finish();
}

TableSnapshot Changed(const TableSnapshot& table, const std::vector<const BufferFlushed*>& flushes,
                      const FileFinder& /*find_file*/) {
  return table.WithoutBuffered(0, flushes.back()->end_row);
}

// Snapshots don't hold marks, of which a table may have millions.
TableSnapshot Changed(const TableSnapshot& table, const std::vector<const Mark*>& /*marks*/,
                      const FileFinder& /*find_file*/) {
  return table;
}

}  // namespace

std::weak_ordering FullName::operator<=>(const FullName& other) const {
  const std::weak_ordering order = CompareNames(schema, other.schema);
  return std::is_eq(order) ? CompareNames(name, other.name) : order;
}

Snapshot::Snapshot(CommitNumber number, std::vector<Schema> schemas, std::vector<Table> tables, std::vector<View> views)
    : number_(number), schemas_(std::move(schemas)), views_(std::move(views)) {
  std::ranges::sort(schemas_, {}, kByName);
  std::ranges::sort(views_, {}, kByName);
  for (Table& table : tables) Put(std::move(table));
}

std::vector<Snapshot::Table> Snapshot::Tables() const {
  std::vector<Table> tables;
  table_names_.VisitFrom({}, [&](const Definition& table) {
    tables.push_back(TableOf(table->id));
    return true;
  });
  return tables;
}

std::vector<Snapshot::Table> Snapshot::Tables(std::string_view schema) const {
  std::vector<Table> tables;
  table_names_.VisitFrom({schema, {}}, [&](const Definition& table) {
    if (std::is_neq(CompareNames(table->schema, schema))) return false;
    tables.push_back(TableOf(table->id));
    return true;
  });
  return tables;
}

std::span<const Snapshot::View> Snapshot::Views(std::string_view schema) const {
  return std::ranges::equal_range(views_, FullName{schema, {}}, {}, kBySchema);
}

Snapshot::Schema Snapshot::FindSchema(std::string_view name) const { return Find(schemas_, FullName{name, {}}); }

Snapshot::Table Snapshot::FindTable(std::string_view schema, std::string_view name) const {
  const Definition* found = table_names_.Find({schema, name});
  return found != nullptr ? TableOf((*found)->id) : nullptr;
}

Snapshot::View Snapshot::FindView(std::string_view schema, std::string_view name) const {
  return Find(views_, FullName{schema, name});
}

Snapshot::Table Snapshot::FindTable(TableId id) const {
  const Table* found = tables_.Find(id);
  return found != nullptr ? *found : nullptr;
}

Snapshot::View Snapshot::FindView(ObjectId id) const { return Find(views_, id); }

Snapshot Snapshot::With(std::span<const Change> changes, CommitNumber number, const FileFinder& find_file) const {
  Snapshot next = *this;
  next.number_ = number;
  const bool only_moves_rows = MovesRows(changes);
  while (!changes.empty()) {
    size_t applied = 1;
    std::visit(
        [&]<typename Kind>(const Kind& change) {
          if constexpr (kChangesRows<Kind>) {
            applied = next.ChangeRows<Kind>(changes, only_moves_rows, find_file);
          } else {
            next.Apply(change);
            ++next.definitions_version_;
          }
        },
        changes.front());
    changes = changes.subspan(applied);
  }
  return next;
}

Snapshot Snapshot::WithTables(std::span<const Table> tables, LogSequence sequence) const {
  Snapshot next = *this;
  next.sequence_ = sequence;
  for (const Table& table : tables) next.tables_.Put(table);
  return next;
}

void Snapshot::Put(Table table) {
  table_names_.Put(table->SharedDefinition());
  tables_.Put(std::move(table));
}

Snapshot::Table Snapshot::TakeTable(TableId id) {
  Table table = FindTable(id);
  if (!table) return nullptr;
  table_names_.Remove(ByName()(table->SharedDefinition()));
  tables_.Remove(id);
  return table;
}

void Snapshot::Apply(const SchemaDefinition& schema) {
  Take(schemas_, schema.id);
  if (FindSchema(schema.name)) throw Error(sqlstate::kDuplicateSchema, "schema \"{}\" already exists", schema.name);
  Insert(schemas_, schema);
}

void Snapshot::Apply(const TableDefinition& table) {
  const Table old = TakeTable(table.id);
  RequireFreeName(table.schema, table.name);
  Put(std::make_shared<const TableSnapshot>(old ? old->Altered(table) : TableSnapshot(table)));
}

void Snapshot::Apply(const ViewDefinition& view) {
  Take(views_, view.id);
  RequireFreeName(view.schema, view.name);
  Insert(views_, view);
}

void Snapshot::Apply(const ObjectDropped& drop) {
  if (TakeTable(drop.id) || Take(views_, drop.id)) return;
  const Schema schema = Take(schemas_, drop.id);
  if (!schema) throw Error(sqlstate::kUndefinedTable, "the object to drop does not exist");
  if (!Tables(schema->name).empty() || !Views(schema->name).empty()) {
    throw Error(sqlstate::kDependentObjects, "schema \"{}\" is not empty; CASCADE drops its tables and views too",
                schema->name);
  }
}

template <typename Kind>
size_t Snapshot::ChangeRows(std::span<const Change> changes, bool only_moves_rows, const FileFinder& find_file) {
  const Table table = FindTable(SubjectOf(changes.front()));
  if (!table) throw Error(sqlstate::kUndefinedTable, "the table to write to does not exist");
  std::vector<const Kind*> alike;
  for (const Change& change : changes) {
    const auto* next = std::get_if<Kind>(&change);
    if (next == nullptr || next->table != table->Definition().id) break;
    alike.push_back(next);
  }
  TableSnapshot changed = Changed(*table, alike, find_file);
  if (only_moves_rows && !table->Definition().lineage.is_replica) changed.version_ = table->version_;
  tables_.Put(std::make_shared<const TableSnapshot>(std::move(changed)));
  return alike.size();
}

void Snapshot::RequireFreeName(const std::string& schema, const std::string& name) const {
  if (!FindSchema(schema)) throw Error(sqlstate::kUndefinedSchema, "schema \"{}\" does not exist", schema);
  if (FindTable(schema, name)) throw Error(sqlstate::kDuplicateTable, "table \"{}\" already exists", name);
  if (FindView(schema, name)) throw Error(sqlstate::kDuplicateTable, "view \"{}\" already exists", name);
}

}  // namespace fulmar::catalog
