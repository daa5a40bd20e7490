#include "sql/rollups/dependents.h"

#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>

#include "sql/catalog/attach.h"
#include "sql/catalog/serialization.h"
#include "sql/rollups/shape.h"

namespace fulmar::sql::rollups {
namespace {

using catalog::RollupDefinition;
using catalog::TableDefinition;
using catalog::ViewDefinition;

// Null unless the query reads just one table, by name.
duckdb::BaseTableRef* TableReadBy(duckdb::SelectStatement& query) {
  if (query.node->type != duckdb::QueryNodeType::SELECT_NODE) return nullptr;
  duckdb::TableRef* from = query.node->Cast<duckdb::SelectNode>().from_table.get();
  return from != nullptr && from->type == duckdb::TableReferenceType::BASE_TABLE ? &from->Cast<duckdb::BaseTableRef>()
                                                                                 : nullptr;
}

// A replica may have been given a table without its views.
catalog::Snapshot::View ViewOf(const catalog::Snapshot& snapshot, const RollupDefinition& rollup) {
  const catalog::Snapshot::View view = snapshot.FindView(rollup.schema, rollup.name);
  const FoundRollup found = view ? FindRollup(snapshot, *view) : FoundRollup();
  return found && found.rollup->id == rollup.id ? view : nullptr;
}

bool ComputesTheSame(duckdb::DatabaseInstance& database, const RollupDefinition& rollup, const TableDefinition& before,
                     const TableDefinition& after) {
  const std::string signature = Shape::Bind(database, before, rollup).Signature();
  try {
    return Shape::Bind(database, after, rollup).Signature() == signature;
  } catch (const duckdb::Exception&) {
    return false;
  }
}

}  // namespace

FoundRollup FindRollup(const catalog::Snapshot& snapshot, const ViewDefinition& view) {
  if (view.serialized.empty()) return {};
  const auto info = Deserialize<duckdb::CreateInfo>(view.serialized);
  const duckdb::BaseTableRef* read = TableReadBy(*info->Cast<duckdb::CreateViewInfo>().query);
  if (read == nullptr) return {};
  const catalog::Snapshot::Table table =
      snapshot.FindTable(read->GetQualifiedName().Schema().GetIdentifierName(), read->Table().GetIdentifierName());
  if (!table) return {};
  for (const RollupDefinition& rollup : table->Definition().rollups) {
    if (catalog::FullName{rollup.schema, rollup.name} == catalog::FullName{view.schema, view.name}) {
      return {table, &rollup};
    }
  }
  return {};
}

void PointAt(const TableDefinition& table, duckdb::SelectStatement& query) {
  duckdb::BaseTableRef& read = *TableReadBy(query);
  // Its columns may be qualified by the name that it had.
  if (read.alias.empty() && read.Table() != table.name) read.alias = read.Table();
  read.SetQualifiedName(kDatabaseName, duckdb::Identifier(table.schema), duckdb::Identifier(table.name));
}

void DropView(catalog::Transaction& transaction, const ViewDefinition& view) {
  if (const FoundRollup found = FindRollup(*transaction.Current(), view)) {
    TableDefinition table = found.table->Definition();
    std::erase_if(table.rollups, [&](const RollupDefinition& rollup) { return rollup.id == found.rollup->id; });
    transaction.AlterTable(std::move(table));
  }
  transaction.Drop(view.id);
}

void RefuseIfMaterialized(const catalog::Snapshot& snapshot, const ViewDefinition& view) {
  if (!FindRollup(snapshot, view)) return;
  throw Error(sqlstate::kWrongObjectType, "\"{}\" is a materialized view; DROP MATERIALIZED VIEW removes it",
              view.name);
}

void DropRollupsOf(catalog::Transaction& transaction, const TableDefinition& table, bool cascades) {
  for (const RollupDefinition& rollup : table.rollups) {
    if (!cascades) {
      throw Error(
          sqlstate::kDependentObjects,
          R"(can't drop table "{}": the materialized view "{}" depends on it; DROP TABLE ... CASCADE drops both)",
          table.name, rollup.name);
    }
    if (const auto view = ViewOf(*transaction.Current(), rollup)) transaction.Drop(view->id);
  }
}

void FollowRenaming(catalog::Transaction& transaction, const ViewDefinition& view, const std::string& name) {
  const FoundRollup found = FindRollup(*transaction.Current(), view);
  if (!found) return;
  TableDefinition table = found.table->Definition();
  table.rollups[found.rollup - found.table->Definition().rollups.data()].name = name;
  transaction.AlterTable(std::move(table));
}

void FollowAlteration(duckdb::DatabaseInstance& database, catalog::Transaction& transaction,
                      const TableDefinition& before, const TableDefinition& after) {
  for (const RollupDefinition& rollup : before.rollups) {
    // A new column may also take a name that the query uses for something else.
    if (!ComputesTheSame(database, rollup, before, after)) {
      throw Error(
          sqlstate::kDependentObjects,
          R"(can't alter that column of table "{}": the materialized view "{}" uses its name; drop the view first)",
          before.name, rollup.name);
    }
    const auto view = before.name != after.name ? ViewOf(*transaction.Current(), rollup) : nullptr;
    if (!view) continue;
    const auto info = Deserialize<duckdb::CreateInfo>(view->serialized);
    auto& stored = info->Cast<duckdb::CreateViewInfo>();
    PointAt(after, *stored.query);
    ViewDefinition moved = *view;
    moved.sql = stored.query->ToString();
    moved.serialized = Serialize(stored);
    transaction.AlterView(std::move(moved));
  }
}

}  // namespace fulmar::sql::rollups
