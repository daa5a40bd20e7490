#include "sql/pg_catalog/directory.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <duckdb/catalog/catalog_entry/index_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/catalog/catalog_search_path.hpp>
#include <duckdb/main/client_data.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/constraints/unique_constraint.hpp>
#include <duckdb/parser/expression/columnref_expression.hpp>

#include "format/hash.h"
#include "sql/access/session_rights.h"
#include "sql/catalog/attach.h"
#include "sql/catalog/columns.h"
#include "sql/catalog/database_transaction.h"
#include "sql/catalog/table_access.h"
#include "sql/pg_catalog/names.h"
#include "sql/pg_catalog/views.h"
#include "sql/rollups/dependents.h"
#include "sql/session/values.h"

namespace fulmar::sql::pg_catalog {
namespace {

using duckdb::CatalogType;
using duckdb::Identifier;
using Origin = Namespace::Origin;
using Kind = Relation::Kind;

// The views spell out the first two too.
constexpr Oid kPgCatalogOid = 11;
constexpr Oid kTemporarySchemaOid = 99;
constexpr Oid kInformationSchemaOid = 13'000;
constexpr Oid kPublicOid = 2200;

// The ranges of OIDs, which all fit a signed integer. Those of stored objects are the same as in duckdb_tables().
constexpr Oid kFirstDuckDbOid = 100'000'000;
constexpr Oid kFirstKeyOid = 500'000'000;
constexpr Oid kFirstStoredOid = 1'000'000'000;
constexpr Oid kFirstHashedOid = Oid{1} << 30;

Oid DuckDbOid(const duckdb::CatalogEntry& entry) {
  return kFirstDuckDbOid + entry.oid % (kFirstKeyOid - kFirstDuckDbOid);
}

template <typename Map>
Oid FirstFree(const Map& taken, Oid oid) {
  while (taken.contains(oid)) ++oid;
  return oid;
}

std::optional<Namespace> DescribeSchema(duckdb::SchemaCatalogEntry& entry) {
  Namespace schema{.oid = DuckDbOid(entry), .name = entry.name.GetIdentifierName(), .entry = &entry};
  if (entry.catalog.IsSystemCatalog()) {
    if (entry.name == Identifier::DefaultSchema()) return std::nullopt;
    schema.origin = Origin::kSystem;
    schema.oid = schema.name == kPgCatalog ? kPgCatalogOid : kInformationSchemaOid;
  } else if (entry.catalog.IsTemporaryCatalog()) {
    schema.origin = Origin::kTemporary;
    schema.oid = kTemporarySchemaOid;
  } else if (entry.catalog.GetName() == kDatabaseName) {
    schema.oid = schema.name == catalog::kDefaultSchema ? kPublicOid : entry.oid;
  } else {
    schema.origin = Origin::kAttached;
  }
  return schema;
}

Relation::Key DescribeKey(const duckdb::ParsedExpression& expression, const Identifier& table) {
  if (expression.GetExpressionClass() == duckdb::ExpressionClass::COLUMN_REF) {
    const auto& names = expression.Cast<duckdb::ColumnRefExpression>().ColumnNames();
    const std::string& column = names.back().GetIdentifierName();
    if (names.size() == 1 || names[names.size() - 2] == table) return {column, QuoteIfNeeded(column)};
  }
  return {"", "(" + expression.ToString() + ")"};
}

std::vector<Attribute> TableColumns(const duckdb::TableCatalogEntry& table) {
  std::vector<Attribute> columns;
  for (const duckdb::ColumnDefinition& column : table.GetColumns().Logical()) {
    columns.push_back({.name = column.Name().GetIdentifierName(),
                       .type = ClientType(column.Type()),
                       .default_sql = column.HasDefaultValue() ? column.DefaultValue().ToString() : ""});
  }
  for (const auto& constraint : table.GetConstraints()) {
    if (constraint->type != duckdb::ConstraintType::NOT_NULL) continue;
    columns.at(constraint->Cast<duckdb::NotNullConstraint>().index.index).not_null = true;
  }
  return columns;
}

std::vector<Attribute> ViewColumns(duckdb::ClientContext& context, duckdb::ViewCatalogEntry& view) {
  try {
    view.BindView(context);
  } catch (const duckdb::Exception&) {
    context.InterruptCheck();
    return {};  // One view whose table has gone must not hide every other relation's columns.
  }
  const auto bound = view.GetColumnInfo();
  std::vector<Attribute> columns;
  for (size_t i = 0; i < bound->names.size(); ++i) {
    const Identifier& name = i < view.aliases.size() ? view.aliases[i] : bound->names[i];
    columns.push_back({.name = name.GetIdentifierName(), .type = ClientType(bound->types[i])});
  }
  return columns;
}

int16_t PositionOf(const std::vector<Attribute>& columns, const std::string& name) {
  const auto found = std::ranges::find_if(columns, [&](const auto& each) { return Identifier(name) == each.name; });
  return static_cast<int16_t>(found == columns.end() ? 0 : found - columns.begin() + 1);
}

}  // namespace

Directory::Directory(duckdb::ClientContext& context) : context_(context), snapshot_(TransactionOf(context).Current()) {
  for (duckdb::SchemaCatalogEntry& schema : duckdb::Catalog::GetAllSchemas(context)) AddSchema(schema);
  search_path_.push_back(FindNamespace("pg_temp"));
  for (const duckdb::CatalogSearchEntry& step : context.client_data->catalog_search_path->GetSetPaths()) {
    search_path_.push_back(FindNamespace(step.GetSchema()));
  }
  search_path_.push_back(FindNamespace(kPgCatalog));
}

void Directory::AddSchema(duckdb::SchemaCatalogEntry& entry) {
  std::optional<Namespace> described = DescribeSchema(entry);
  if (!described) return;
  const Namespace& schema = namespaces_.emplace_back(std::move(*described));
  if (schema.origin == Origin::kSystem) return AddSystemViews(schema);
  schema.origin == Origin::kStored ? AddStoredRelations(schema) : AddDuckDbRelations(schema);
  AddIndexes(schema);
}

// From the snapshot, since an entry of DuckDB's for each table would take many times as long.
void Directory::AddStoredRelations(const Namespace& schema) {
  const auto rights = access::RightsOf(context_);
  for (const catalog::Snapshot::Table& table : snapshot_->Tables(schema.name)) {
    const catalog::TableDefinition& definition = table->Definition();
    if (!rights->Sees(access::Object::Of(definition))) continue;
    Relation& added = Add({.oid = StoredOid(definition.id),
                           .schema = &schema,
                           .name = definition.name,
                           .method = definition.IsExternal() ? "external" : "tablet",
                           .table = table});
    if (!definition.primary_key.empty()) {
      AddKey(added, Constraint::kPrimaryKey, ColumnNames(definition, definition.primary_key));
    }
  }
  for (const catalog::Snapshot::View& view : snapshot_->Views(schema.name)) {
    if (!rights->Has(access::Privilege::kRead, access::Object::Of(*view))) continue;
    Add({.oid = StoredOid(view->id),
         .kind = rollups::FindRollup(*snapshot_, *view) ? Kind::kMaterializedView : Kind::kView,
         .schema = &schema,
         .name = view->name,
         .view = view});
  }
}

void Directory::AddSystemViews(const Namespace& schema) {
  for (const ViewSource& view : ViewsOf(schema.entry->name)) {
    Add({.oid = view.oid, .kind = Kind::kView, .schema = &schema, .name = view.name});
  }
}

void Directory::AddDuckDbRelations(const Namespace& schema) {
  schema.entry->Scan(context_, CatalogType::TABLE_ENTRY, [&](duckdb::CatalogEntry& entry) {
    const bool is_table = entry.type == CatalogType::TABLE_ENTRY;
    Relation& added = Add({.oid = DuckDbOid(entry),
                           .kind = is_table ? Kind::kTable : Kind::kView,
                           .schema = &schema,
                           .name = entry.name.GetIdentifierName(),
                           .method = is_table ? "duckdb" : ""});
    if (!is_table) return;
    const auto& table = entry.Cast<duckdb::TableCatalogEntry>();
    for (const auto& constraint : table.GetConstraints()) {
      if (constraint->type != duckdb::ConstraintType::UNIQUE) continue;
      const auto& key = constraint->Cast<duckdb::UniqueConstraint>();
      std::vector<std::string> names;
      for (const duckdb::LogicalIndex column : key.GetLogicalIndexes(table.GetColumns())) {
        names.push_back(table.GetColumns().GetColumn(column).Name().GetIdentifierName());
      }
      AddKey(added, key.IsPrimaryKey() ? Constraint::kPrimaryKey : Constraint::kUnique, names);
    }
  });
}

void Directory::AddIndexes(const Namespace& schema) {
  schema.entry->Scan(context_, CatalogType::INDEX_ENTRY, [&](duckdb::CatalogEntry& entry) {
    const auto& index = entry.Cast<duckdb::IndexCatalogEntry>();
    Relation* table = FindIn(&schema, index.GetTableName());
    if (table == nullptr) return;
    table->has_index = true;
    Relation& added = Add({.oid = schema.origin == Origin::kStored ? static_cast<Oid>(entry.oid) : DuckDbOid(entry),
                           .kind = Kind::kIndex,
                           .schema = &schema,
                           .name = entry.name.GetIdentifierName(),
                           .method = duckdb::StringUtil::Lower(index.index_type),
                           .indexed = table,
                           .is_unique = index.IsUnique()});
    for (const auto& key : index.parsed_expressions) added.keys.push_back(DescribeKey(*key, index.GetTableName()));
  });
}

// Tools find a key through its index, and take any method but btree for something special.
void Directory::AddKey(Relation& table, char constraint, const std::vector<std::string>& columns) {
  table.has_index = true;
  const std::string name = constraint == Constraint::kPrimaryKey
                               ? table.name + "_pkey"
                               : fmt::format("{}_{}_key", table.name, fmt::join(columns, "_"));
  Relation& index = Add({.oid = table.table ? table.oid - kFirstStoredOid + kFirstKeyOid : HashedOid(table.oid, name),
                         .kind = Kind::kIndex,
                         .schema = table.schema,
                         .name = name,
                         .method = "btree",
                         .indexed = &table,
                         .constraint = constraint,
                         .is_unique = true});
  for (const std::string& column : columns) index.keys.push_back({column, QuoteIfNeeded(column)});
}

Relation& Directory::Add(Relation relation) {
  relation.oid = FirstFree(by_oid_, relation.oid);
  Relation& added = relations_.emplace_back(std::move(relation));
  by_oid_.emplace(added.oid, &added);
  // Unlike in PostgreSQL, an index may have a table's name.
  Relation*& named = by_name_[added.schema][Identifier(added.name)];
  if (named == nullptr || added.kind != Kind::kIndex) named = &added;
  return added;
}

const std::map<Oid, Constraint>& Directory::Constraints() {
  if (constraints_) return *constraints_;
  std::map<Oid, Constraint> all;
  const auto add = [&](Oid oid, Constraint constraint) { all.emplace(FirstFree(all, oid), std::move(constraint)); };
  for (const Relation& index : relations_) {
    if (index.constraint == '\0') continue;
    std::vector<std::string> keys;
    std::ranges::transform(index.keys, std::back_inserter(keys), &Relation::Key::sql);
    const char* words = index.constraint == Constraint::kPrimaryKey ? "PRIMARY KEY" : "UNIQUE";
    add(index.oid, {index.constraint, index.indexed, index.name, KeyPositions(index),
                    fmt::format("{} ({})", words, fmt::join(keys, ", "))});
  }
  for (const Relation& table : relations_) {
    if (table.kind != Kind::kTable) continue;
    int16_t position = 0;
    for (const Attribute& column : Columns(table)) {
      ++position;
      if (!column.not_null) continue;
      add(HashedOid(table.oid, column.name), {Constraint::kNotNull,
                                              &table,
                                              fmt::format("{}_{}_not_null", table.name, column.name),
                                              {position},
                                              "NOT NULL " + QuoteIfNeeded(column.name)});
    }
  }
  return constraints_.emplace(std::move(all));
}

const Namespace* Directory::FindNamespace(const Identifier& name) const {
  const Identifier meant = name == "main" ? Identifier(catalog::kDefaultSchema) : name;
  const auto found = std::ranges::find_if(namespaces_, [&](const Namespace& each) {
    if (each.origin == Origin::kTemporary && name == "pg_temp") return true;
    return each.origin != Origin::kAttached && meant == each.PostgresName();
  });
  return found == namespaces_.end() ? nullptr : &*found;
}

const Relation* Directory::Find(Oid oid) const {
  const auto found = by_oid_.find(oid);
  return found == by_oid_.end() ? nullptr : found->second;
}

const Relation* Directory::Find(const Identifier& schema, const Identifier& name) const {
  // As in queries, a temporary table is in `main` too.
  if (const Relation* temporary = schema == "main" ? FindIn(search_path_.front(), name) : nullptr) return temporary;
  if (!schema.empty()) return FindIn(FindNamespace(schema), name);
  for (const Namespace* step : search_path_) {
    if (const Relation* found = FindIn(step, name)) return found;
  }
  return nullptr;
}

Relation* Directory::FindIn(const Namespace* schema, const Identifier& name) const {
  const auto names = by_name_.find(schema);
  if (names == by_name_.end()) return nullptr;
  const auto found = names->second.find(name);
  return found == names->second.end() ? nullptr : found->second;
}

bool Directory::IsOnSearchPath(const Relation& relation) const {
  const Relation* first = Find(Identifier(), Identifier(relation.name));
  return first != nullptr && first->schema == relation.schema;
}

duckdb::CatalogEntry& Directory::EntryOf(const Relation& relation) const {
  duckdb::SchemaCatalogEntry& schema = *relation.schema->entry;
  if (relation.view) return DatabaseTransaction::Of(context_, schema.catalog).EntryOf(schema, relation.view);
  return *schema.GetEntry(schema.GetCatalogTransaction(context_), CatalogType::TABLE_ENTRY, Identifier(relation.name));
}

std::string Directory::QueryOf(const Relation& view) const {
  return view.view ? view.view->sql : EntryOf(view).Cast<duckdb::ViewCatalogEntry>().GetQuery().ToString();
}

std::vector<Attribute> Directory::Columns(const Relation& relation) {
  if (relation.table) return StoredColumns(relation.table->Definition());
  if (relation.kind == Kind::kIndex) return IndexColumns(relation);
  if (relation.kind == Kind::kTable) return TableColumns(EntryOf(relation).Cast<duckdb::TableCatalogEntry>());
  return ViewColumns(context_, EntryOf(relation).Cast<duckdb::ViewCatalogEntry>());
}

std::vector<Attribute> Directory::StoredColumns(const catalog::TableDefinition& table) {
  std::vector<Attribute> columns;
  columns.reserve(table.columns.size());
  for (const catalog::ColumnDefinition& column : table.columns) {
    const auto [type, is_new] = types_.try_emplace(column.sql_type);
    if (is_new) type->second = ClientType(RestoreColumn(column).Type());
    columns.push_back({column.name, type->second, column.not_null, column.default_sql});
  }
  return columns;
}

std::vector<Attribute> Directory::IndexColumns(const Relation& index) {
  const std::vector<Attribute> all = Columns(*index.indexed);
  std::vector<Attribute> columns;
  for (const Relation::Key& key : index.keys) {
    const int16_t position = PositionOf(all, key.column);
    columns.push_back(position == 0 ? Attribute{"expr", {.id = TypeId::kText}}
                                    : Attribute{key.column, all[position - 1].type});
  }
  return columns;
}

std::vector<int16_t> Directory::KeyPositions(const Relation& index) {
  const std::vector<Attribute> columns = Columns(*index.indexed);
  std::vector<int16_t> positions;
  positions.reserve(index.keys.size());
  for (const Relation::Key& key : index.keys) positions.push_back(PositionOf(columns, key.column));
  return positions;
}

Oid StoredOid(catalog::ObjectId id) { return kFirstStoredOid + id; }

Oid HashedOid(Oid parent, std::string_view name) {
  return kFirstHashedOid + format::HashBytes(fmt::format("{} {}", parent, name)) % kFirstStoredOid;
}

}  // namespace fulmar::sql::pg_catalog
