#pragma once

#include <duckdb/parser/statement/select_statement.hpp>
#include <string>

#include "catalog/transaction.h"

// A materialized view is a RollupDefinition in its table, and an ordinary view of the same name that reads the table.
// These keep the two in step, and refuse what would break them.
namespace fulmar::sql::rollups {

struct FoundRollup {
  explicit operator bool() const { return rollup != nullptr; }

  catalog::Snapshot::Table table;
  // Within the table's definition. Null for any other kind of view.
  const catalog::RollupDefinition* rollup = nullptr;
};

FoundRollup FindRollup(const catalog::Snapshot& snapshot, const catalog::ViewDefinition& view);

// Makes the view's query, from ParseRollupQuery, read this table whatever the session's search path.
void PointAt(const catalog::TableDefinition& table, duckdb::SelectStatement& query);

// Drops a view of any kind.
void DropView(catalog::Transaction& transaction, const catalog::ViewDefinition& view);
void RefuseIfMaterialized(const catalog::Snapshot& snapshot, const catalog::ViewDefinition& view);

// Each is called before the change that it is named for is recorded.
void DropRollupsOf(catalog::Transaction& transaction, const catalog::TableDefinition& table, bool cascades);
void FollowRenaming(catalog::Transaction& transaction, const catalog::ViewDefinition& view, const std::string& name);
void FollowAlteration(duckdb::DatabaseInstance& database, catalog::Transaction& transaction,
                      const catalog::TableDefinition& before, const catalog::TableDefinition& after);

}  // namespace fulmar::sql::rollups
