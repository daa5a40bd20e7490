#include "sql/catalog/schema_entry.h"

#include <duckdb/catalog/entry_lookup_info.hpp>
#include <duckdb/parser/parsed_data/create_schema_info.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/parser/parsed_data/drop_info.hpp>
#include <duckdb/planner/parsed_data/bound_create_table_info.hpp>

#include "sql/catalog/alter_table.h"
#include "sql/catalog/database_transaction.h"
#include "sql/catalog/define_table.h"
#include "sql/catalog/indexes.h"
#include "sql/catalog/serialization.h"
#include "sql/catalog/table_access.h"
#include "sql/catalog/unsupported.h"
#include "sql/rollups/dependents.h"

namespace fulmar::sql {
namespace {

using access::Object;
using access::Privilege;
using duckdb::CatalogType;

// DuckDB keeps tables and views in one set, and asks for that set by either type.
bool IsRelation(CatalogType kind) { return kind == CatalogType::TABLE_ENTRY || kind == CatalogType::VIEW_ENTRY; }

auto IsNamed(const duckdb::Identifier& name) {
  return [&name](const catalog::IndexDefinition& index) { return name == duckdb::Identifier(index.name); };
}

duckdb::unique_ptr<duckdb::CreateSchemaInfo> SchemaInfo(const std::string& name) {
  auto info = duckdb::make_uniq<duckdb::CreateSchemaInfo>();
  info->SetSchema(duckdb::Identifier(name));
  return info;
}

catalog::ViewDefinition DefineView(const std::string& schema, const duckdb::CreateViewInfo& info) {
  const auto stored = info.Copy();
  auto& view = stored->Cast<duckdb::CreateViewInfo>();
  // Its columns are found again at each use, since the tables under it can be altered.
  view.names.clear();
  view.types.clear();
  view.dependencies = {};
  return {.schema = schema,
          .name = info.GetViewName().GetIdentifierName(),
          .sql = info.query->ToString(),
          .serialized = Serialize(view)};
}

}  // namespace

SchemaEntry::SchemaEntry(duckdb::Catalog& database, DatabaseTransaction& transaction,
                         const catalog::SchemaDefinition& schema)
    : SchemaCatalogEntry(database, *SchemaInfo(schema.name)), transaction_(transaction) {}

SchemaEntry::Entry SchemaEntry::LookupEntry(duckdb::CatalogTransaction /*transaction*/,
                                            const duckdb::EntryLookupInfo& lookup) {
  if (lookup.GetCatalogType() == CatalogType::INDEX_ENTRY) return FindIndex(lookup.GetEntryIdentifier());
  return IsRelation(lookup.GetCatalogType()) ? CalledByDuckDb([&] { return Find(lookup.GetEntryIdentifier()); })
                                             : nullptr;
}

void SchemaEntry::Scan(duckdb::ClientContext& /*context*/, CatalogType kind, const Visitor& visit) {
  Scan(kind, visit);
}

void SchemaEntry::Scan(CatalogType kind, const Visitor& visit) {
  if (kind != CatalogType::INDEX_ENTRY && !IsRelation(kind)) return;
  const auto rights = transaction_.Rights();
  const auto snapshot = transaction_.Changes().Current();
  for (const auto& table : snapshot->Tables(SchemaName())) {
    if (!rights->Sees(Object::Of(table->Definition()))) continue;
    if (IsRelation(kind)) {
      visit(transaction_.EntryOf(*this, table));
    } else {
      for (const catalog::IndexDefinition& index : table->Definition().indexes) visit(EntryOf(*table, index));
    }
  }
  if (!IsRelation(kind)) return;
  for (const auto& view : snapshot->Views(SchemaName())) {
    if (rights->Has(Privilege::kRead, Object::Of(*view))) visit(transaction_.EntryOf(*this, view));
  }
}

SchemaEntry::Entry SchemaEntry::CreateTable(duckdb::CatalogTransaction transaction,
                                            duckdb::BoundCreateTableInfo& info) {
  return CalledByDuckDb([&]() -> Entry {
    catalog::TableDefinition table = DefineTable(transaction.GetContext(), SchemaName(), info.Base());
    if (!MakeRoom(info.Base())) return nullptr;
    transaction_.Changes().CreateTable(std::move(table));
    return Find(info.Base().GetTableName());
  });
}

SchemaEntry::Entry SchemaEntry::CreateView(duckdb::CatalogTransaction /*transaction*/, duckdb::CreateViewInfo& info) {
  return CalledByDuckDb([&]() -> Entry {
    catalog::ViewDefinition view = DefineView(SchemaName(), info);
    if (!MakeRoom(info)) return nullptr;
    transaction_.Changes().CreateView(std::move(view));
    return Find(info.GetViewName());
  });
}

void SchemaEntry::Alter(duckdb::CatalogTransaction transaction, duckdb::AlterInfo& info) {
  if (info.type == duckdb::AlterType::SET_COMMENT || info.type == duckdb::AlterType::SET_COLUMN_COMMENT) {
    ThrowUnsupported("COMMENT ON");
  }
  CalledByDuckDb([&] {
    const auto snapshot = transaction_.Changes().Current();
    const std::string& relation = info.GetQualifiedName().Name().GetIdentifierName();
    if (const auto view = snapshot->FindView(SchemaName(), relation)) {
      AlterView(*view, info);
      return;
    }
    const auto old = snapshot->FindTable(SchemaName(), relation);
    if (!old || info.type != duckdb::AlterType::ALTER_TABLE) {
      throw Error(sqlstate::kWrongObjectType, "\"{}\" is not a view", relation);
    }
    catalog::TableDefinition table = old->Definition();
    if (!AlterTable(transaction.GetContext(), info.Cast<duckdb::AlterTableInfo>(), table)) return;
    rollups::FollowAlteration(*transaction.GetContext().db, transaction_.Changes(), old->Definition(), table);
    const bool adds_column = table.next_column_id != old->Definition().next_column_id;
    transaction_.Changes().AlterTable(std::move(table));
    if (!adds_column) return;
    const auto altered = transaction_.Changes().Current()->FindTable(old->Definition().id);
    transaction_.with_added_column = altered->SharedDefinition();
  });
}

// PostgreSQL lets ALTER TABLE rename a view too, and tools rely on it.
void SchemaEntry::AlterView(catalog::ViewDefinition view, const duckdb::AlterInfo& info) {
  const catalog::ViewDefinition before = view;
  if (info.type == duckdb::AlterType::ALTER_VIEW) {
    view.name = info.Cast<duckdb::RenameViewInfo>().new_view_name.GetIdentifierName();
  } else if (info.type == duckdb::AlterType::ALTER_TABLE &&
             info.Cast<duckdb::AlterTableInfo>().alter_table_type == duckdb::AlterTableType::RENAME_TABLE) {
    view.name = info.Cast<duckdb::RenameTableInfo>().new_table_name.GetIdentifierName();
  } else {
    throw Error(sqlstate::kWrongObjectType, "\"{}\" is not a table", view.name);
  }
  rollups::FollowRenaming(transaction_.Changes(), before, view.name);
  transaction_.Changes().AlterView(std::move(view));
}

void SchemaEntry::DropEntry(duckdb::ClientContext& /*context*/, duckdb::DropInfo& info) {
  if (info.type == CatalogType::INDEX_ENTRY) return CalledByDuckDb([&] { DropIndex(info.GetQualifiedName().Name()); });
  CalledByDuckDb([&] { Drop(info.type, info.GetQualifiedName().Name(), info.cascade); });
}

SchemaEntry::Entry SchemaEntry::Find(const duckdb::Identifier& relation) {
  const auto snapshot = transaction_.Changes().Current();
  const auto rights = transaction_.Rights();
  if (const auto table = snapshot->FindTable(SchemaName(), relation.GetIdentifierName())) {
    if (const Object object = Object::Of(table->Definition()); !rights->Sees(object)) {
      throw Error(sqlstate::kPermissionDenied, "permission denied for {}", object.Describe());
    }
    return transaction_.EntryOf(*this, table);
  }
  if (const auto view = snapshot->FindView(SchemaName(), relation.GetIdentifierName())) {
    rights->Require(Privilege::kRead, Object::Of(*view));
    return transaction_.EntryOf(*this, view);
  }
  return nullptr;
}

void SchemaEntry::Drop(CatalogType kind, const duckdb::Identifier& relation, bool cascades) {
  const auto snapshot = transaction_.Changes().Current();
  const auto table = snapshot->FindTable(SchemaName(), relation.GetIdentifierName());
  const auto view = snapshot->FindView(SchemaName(), relation.GetIdentifierName());
  if (!table && !view) return;
  if ((kind == CatalogType::TABLE_ENTRY) != (table != nullptr)) {
    throw Error(sqlstate::kWrongObjectType, "\"{}\" is not a {}", relation.GetIdentifierName(),
                table ? "view" : "table");
  }
  if (table) rollups::DropRollupsOf(transaction_.Changes(), table->Definition(), cascades);
  if (view) rollups::RefuseIfMaterialized(*snapshot, *view);
  transaction_.Changes().Drop(table ? table->Definition().id : view->id);
}

bool SchemaEntry::MakeRoom(const duckdb::CreateInfo& info) {
  const duckdb::Identifier& relation = info.GetQualifiedName().Name();
  if (info.on_conflict == duckdb::OnCreateConflict::REPLACE_ON_CONFLICT) Drop(info.type, relation, /*cascades=*/false);
  return info.on_conflict != duckdb::OnCreateConflict::IGNORE_ON_CONFLICT || !Find(relation);
}

SchemaEntry::Entry SchemaEntry::CreateIndex(duckdb::CatalogTransaction /*transaction*/, duckdb::CreateIndexInfo& info,
                                            duckdb::TableCatalogEntry& table) {
  return CalledByDuckDb([&]() -> Entry {
    const duckdb::Identifier& index = info.GetIndexName();
    if (info.on_conflict == duckdb::OnCreateConflict::REPLACE_ON_CONFLICT) DropIndex(index);
    if (TableWithIndex(index)) {
      if (info.on_conflict == duckdb::OnCreateConflict::IGNORE_ON_CONFLICT) return nullptr;
      throw Error(sqlstate::kDuplicateTable, "index \"{}\" already exists", index.GetIdentifierName());
    }
    catalog::TableDefinition definition =
        transaction_.Changes().Current()->FindTable(DefinitionOf(table).id)->Definition();
    AddIndex(info, definition);
    transaction_.Changes().AlterTable(std::move(definition));
    return FindIndex(index);
  });
}

catalog::Snapshot::Table SchemaEntry::TableWithIndex(const duckdb::Identifier& index) const {
  for (const auto& table : transaction_.Changes().Current()->Tables(SchemaName())) {
    if (std::ranges::any_of(table->Definition().indexes, IsNamed(index))) return table;
  }
  return nullptr;
}

SchemaEntry::Entry SchemaEntry::FindIndex(const duckdb::Identifier& index) {
  const auto table = TableWithIndex(index);
  if (!table) return nullptr;
  return EntryOf(*table, *std::ranges::find_if(table->Definition().indexes, IsNamed(index)));
}

void SchemaEntry::DropIndex(const duckdb::Identifier& index) {
  const auto table = TableWithIndex(index);
  if (!table) return;
  catalog::TableDefinition definition = table->Definition();
  std::erase_if(definition.indexes, IsNamed(index));
  transaction_.Changes().AlterTable(std::move(definition));
}

duckdb::CatalogEntry& SchemaEntry::EntryOf(const catalog::TableSnapshot& table, const catalog::IndexDefinition& index) {
  const std::scoped_lock lock(mutex_);
  auto& entry = index_entries_[{table.SharedDefinition(), &index}];
  if (!entry) entry = MakeIndexEntry(*this, table.Definition(), index);
  return *entry;
}

SchemaEntry::Entry SchemaEntry::CreateFunction(duckdb::CatalogTransaction /*transaction*/,
                                               duckdb::CreateFunctionInfo& /*info*/) {
  ThrowUnsupported("stored macros; CREATE TEMP MACRO makes one for the session");
}

SchemaEntry::Entry SchemaEntry::CreateSequence(duckdb::CatalogTransaction /*transaction*/,
                                               duckdb::CreateSequenceInfo& /*info*/) {
  ThrowUnsupported("sequences");
}

SchemaEntry::Entry SchemaEntry::CreateType(duckdb::CatalogTransaction /*transaction*/,
                                           duckdb::CreateTypeInfo& /*info*/) {
  ThrowUnsupported("named types; write the type where it is used, as in ENUM ('a', 'b')");
}

}  // namespace fulmar::sql
