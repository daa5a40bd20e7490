#include "sql/catalog/indexes.h"

#include <fmt/format.h>

#include <algorithm>
#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/planner/operator/logical_extension_operator.hpp>

#include "format/hash.h"
#include "format/stored_indexes.h"
#include "format/tablet_reader.h"
#include "sql/catalog/columns.h"
#include "sql/catalog/unsupported.h"

namespace fulmar::sql {
namespace {

using catalog::IndexDefinition;
using catalog::TableDefinition;
using duckdb::CreateIndexInfo;
using duckdb::Identifier;
using duckdb::LogicalType;
using format::IndexMethod;

// What DuckDB's parser puts for a missing USING.
constexpr std::string_view kNoMethod = "ART";
// Above those of tables and views.
constexpr duckdb::idx_t kFirstIndexOid = duckdb::idx_t{1} << 30;

const char* NameOf(IndexMethod method) { return method == IndexMethod::kBloom ? "bloom" : "inverted"; }

IndexMethod ParseMethod(const std::string& name) {
  if (name == kNoMethod) return IndexMethod::kInverted;
  for (const IndexMethod method : {IndexMethod::kInverted, IndexMethod::kBloom}) {
    if (duckdb::StringUtil::CIEquals(name, NameOf(method))) return method;
  }
  throw Error(sqlstate::kUndefinedObject, "index method \"{}\" does not exist; use inverted or bloom", name);
}

format::ColumnPath FindField(const catalog::ColumnDefinition& column, std::span<const Identifier> names) {
  format::ColumnPath path;
  LogicalType type = RestoreColumn(column).Type();
  for (const Identifier& name : names) {
    duckdb::child_list_t<LogicalType> fields;
    if (type.id() == duckdb::LogicalTypeId::STRUCT) fields = duckdb::StructType::GetChildTypes(type);
    const auto field = std::ranges::find_if(fields, [&](const auto& each) { return each.first == name; });
    if (field == fields.end()) {
      throw Error(sqlstate::kUndefinedColumn, R"(column "{}" has no field "{}")", column.name,
                  name.GetIdentifierName());
    }
    path.push_back(field - fields.begin());
    type = field->second;
  }
  return path;
}

// The column, and the fields that lead to what is indexed.
std::unique_ptr<duckdb::ParsedExpression> IndexedColumn(const TableDefinition& table, const IndexDefinition& index) {
  const duckdb::ColumnDefinition column = RestoreColumn(*table.FindColumn(index.column));
  duckdb::vector<Identifier> names{column.Name()};
  const LogicalType* type = &column.Type();
  for (const uint32_t field : index.spec.path) {
    names.push_back(duckdb::StructType::GetChildName(*type, field));
    type = &duckdb::StructType::GetChildType(*type, field);
  }
  return std::make_unique<duckdb::ColumnRefExpression>(std::move(names));
}

class CreateIndex final : public duckdb::PhysicalOperator {
 public:
  CreateIndex(duckdb::PhysicalPlan& plan, const CreateIndexInfo& info, duckdb::TableCatalogEntry& table)
      : PhysicalOperator(plan, duckdb::PhysicalOperatorType::EXTENSION, {LogicalType::BIGINT}, 0),
        info_(info.Copy()),
        table_(table) {}

  std::string GetName() const override { return "CREATE_INDEX"; }
  bool IsSource() const override { return true; }

  duckdb::SourceResultType GetDataInternal(duckdb::ExecutionContext& context, duckdb::DataChunk& /*chunk*/,
                                           duckdb::OperatorSourceInput& /*input*/) const override {
    table_.schema.CreateIndex(table_.schema.GetCatalogTransaction(context.client), info_->Cast<CreateIndexInfo>(),
                              table_);
    return duckdb::SourceResultType::FINISHED;
  }

 private:
  duckdb::unique_ptr<duckdb::CreateInfo> info_;
  duckdb::TableCatalogEntry& table_;
};

class LogicalCreateIndex final : public duckdb::LogicalExtensionOperator {
 public:
  LogicalCreateIndex(const CreateIndexInfo& info, duckdb::TableCatalogEntry& table)
      : info_(info.Copy()), table_(table) {}

  std::string GetName() const override { return "CREATE_INDEX"; }
  bool SupportSerialization() const override { return false; }
  duckdb::vector<duckdb::ColumnBinding> GetColumnBindings() override {
    return GenerateColumnBindings(duckdb::TableIndex(0), 1);
  }
  duckdb::PhysicalOperator& CreatePlan(duckdb::ClientContext& /*context*/,
                                       duckdb::PhysicalPlanGenerator& planner) override {
    return planner.Make<CreateIndex>(info_->Cast<CreateIndexInfo>(), table_);
  }

 protected:
  void ResolveTypes() override { types = {LogicalType::BIGINT}; }

 private:
  duckdb::unique_ptr<duckdb::CreateInfo> info_;
  duckdb::TableCatalogEntry& table_;
};

class IndexEntry final : public duckdb::IndexCatalogEntry {
 public:
  IndexEntry(duckdb::SchemaCatalogEntry& parent, CreateIndexInfo& info)
      : IndexCatalogEntry(parent.catalog, parent, info), table_(info.table) {}

  Identifier GetSchemaName() const override { return schema.name; }
  Identifier GetTableName() const override { return table_; }

 private:
  Identifier table_;
};

void ListIndex(const catalog::TableSnapshot& table, const IndexDefinition& index, const SystemTable::AddRow& add_row) {
  const TableDefinition& definition = table.Definition();
  const catalog::ColumnDefinition& column = *definition.FindColumn(index.column);
  const auto tablets = static_cast<int64_t>(table.StoredTabletCount());
  int64_t indexed = 0;
  int64_t bytes = 0;
  for (catalog::TabletPosition tablet = 0; tablet < tablets; ++tablet) {
    const auto own = format::IndexBytes(table.Open(tablet)->Column(column.id, column.backfill), index.spec);
    indexed += own ? 1 : 0;
    bytes += static_cast<int64_t>(own.value_or(0));
  }
  add_row({definition.schema, definition.name, index.name, NameOf(index.spec.method),
           IndexedColumn(definition, index)->ToString(), duckdb::Value::BIGINT(tablets), duckdb::Value::BIGINT(indexed),
           duckdb::Value::BIGINT(bytes)});
}

void ListIndexes(duckdb::ClientContext& /*context*/, const catalog::Transaction& transaction,
                 const SystemTable::AddRow& add_row) {
  for (const auto snapshot = transaction.Current(); const auto& table : snapshot->Tables()) {
    for (const IndexDefinition& index : table->Definition().indexes) ListIndex(*table, index, add_row);
  }
}

}  // namespace

void AddIndex(const CreateIndexInfo& info, TableDefinition& table) {
  if (table.IsExternal()) ThrowUnsupported("indexes on external tables");
  if (info.constraint_type != duckdb::IndexConstraintType::NONE)
    ThrowUnsupported("unique indexes; give the table a PRIMARY KEY");
  if (!info.options.empty()) ThrowUnsupported("options on an index");
  if (info.parsed_expressions.size() != 1) ThrowUnsupported("an index on several columns; create one for each");
  const duckdb::ParsedExpression& item = *info.parsed_expressions[0];
  if (item.GetExpressionClass() != duckdb::ExpressionClass::COLUMN_REF) {
    ThrowUnsupported("an index on an expression; name a column, or a field of a struct");
  }
  std::span<const Identifier> names = item.Cast<duckdb::ColumnRefExpression>().ColumnNames();
  if (names.size() > 1 && names[0] == info.table &&
      (FindColumn(table, names[1]) != nullptr || FindColumn(table, names[0]) == nullptr)) {
    names = names.subspan(1);
  }
  const catalog::ColumnDefinition& column = GetColumn(table, names[0]);
  table.indexes.push_back({info.GetIndexName().GetIdentifierName(),
                           column.id,
                           {ParseMethod(info.index_type), FindField(column, names.subspan(1))}});
}

duckdb::unique_ptr<duckdb::LogicalOperator> PlanCreateIndex(const CreateIndexInfo& info,
                                                            duckdb::TableCatalogEntry& table) {
  return duckdb::make_uniq<LogicalCreateIndex>(info, table);
}

std::unique_ptr<duckdb::IndexCatalogEntry> MakeIndexEntry(duckdb::SchemaCatalogEntry& schema,
                                                          const TableDefinition& table, const IndexDefinition& index) {
  CreateIndexInfo info;
  info.SetIndexName(Identifier(index.name));
  info.table = Identifier(table.name);
  info.index_type = NameOf(index.spec.method);
  info.constraint_type = duckdb::IndexConstraintType::NONE;
  info.column_ids = {table.PositionOf(index.column)};
  info.parsed_expressions.push_back(IndexedColumn(table, index)->Copy());
  auto entry = std::make_unique<IndexEntry>(schema, info);
  entry->oid = kFirstIndexOid + format::HashBytes(fmt::format("{} {}", table.id, index.name)) % kFirstIndexOid;
  return entry;
}

SystemTable IndexesTable() {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType number = LogicalType::BIGINT;
  return {"indexes",
          {{"schema_name", text},
           {"table_name", text},
           {"index_name", text},
           {"method", text},
           {"column_name", text},
           {"tablets", number},
           {"tablets_indexed", number},
           {"bytes", number}},
          ListIndexes};
}

}  // namespace fulmar::sql
