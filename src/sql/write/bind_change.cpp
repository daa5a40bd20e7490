#include "sql/write/bind_change.h"

#include <algorithm>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/operator/logical_delete.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_insert.hpp>
#include <duckdb/planner/operator/logical_merge_into.hpp>

#include "sql/catalog/unsupported.h"

namespace fulmar::sql {
namespace {

using duckdb::BoundColumnRefExpression;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

// The name of the new rows in ON CONFLICT. It is also the alias that marks such an update in a bound plan.
constexpr const char* kExcluded = "excluded";

// DuckDB keeps any one of the new rows that share a key, which would lose the others' updates without a word. With
// all of them in the join, the statement is refused, as PostgreSQL refuses it.
void KeepRepeatedKeys(duckdb::LogicalMergeInto& merge) {
  const auto matched = merge.actions.find(duckdb::MergeActionCondition::WHEN_MATCHED);
  if (matched == merge.actions.end()) return;
  const auto& values = matched->second.front()->expressions;
  if (values.empty() || values.front()->GetAlias() != kExcluded) return;
  LogicalOperator& join = *merge.children.front()->children.front();
  if (join.children.size() != 2 || join.children.front()->type != LogicalOperatorType::LOGICAL_DISTINCT) return;
  auto& source = join.children.front();
  if (source->Cast<duckdb::LogicalDistinct>().distinct_type != duckdb::DistinctType::DISTINCT_ON) return;
  source = std::move(source->children.front());
}

const duckdb::TableCatalogEntry* WrittenTable(const LogicalOperator& operation) {
  switch (operation.type) {
    case LogicalOperatorType::LOGICAL_INSERT:
      return &operation.Cast<duckdb::LogicalInsert>().table;
    case LogicalOperatorType::LOGICAL_UPDATE:
      return &operation.Cast<duckdb::LogicalUpdate>().table;
    case LogicalOperatorType::LOGICAL_DELETE:
      return &operation.Cast<duckdb::LogicalDelete>().table;
    case LogicalOperatorType::LOGICAL_MERGE_INTO:
      return &operation.Cast<duckdb::LogicalMergeInto>().table;
    default:
      return nullptr;
  }
}

void FindWrites(LogicalOperator& operation, std::vector<LogicalOperator*>& writes) {
  const duckdb::TableCatalogEntry* table = WrittenTable(operation);
  if (table != nullptr && !table->IsDuckTable()) writes.push_back(&operation);
  for (const auto& child : operation.children) FindWrites(*child, writes);
}

}  // namespace

void BindWholeRows(duckdb::Binder& binder, duckdb::LogicalGet& scan, duckdb::LogicalProjection& rows,
                   duckdb::LogicalUpdate& update) {
  update.update_is_del_and_insert = true;
  std::vector<bool> is_set(update.table.GetColumns().PhysicalColumnCount());
  for (const duckdb::PhysicalIndex column : update.columns) is_set[column.index] = true;
  for (const duckdb::ColumnDefinition& column : update.table.GetColumns().Physical()) {
    if (is_set[column.Physical().index]) continue;
    duckdb::ProjectionIndex scanned = scan.TryGetProjectionIndex(column.Logical().index);
    if (!scanned.IsValid()) scanned = scan.AddColumnId(column.Logical().index);
    const duckdb::ProjectionIndex projected = duckdb::ColumnBinding::PushExpression(
        rows.expressions,
        duckdb::make_uniq<BoundColumnRefExpression>(column.Type(), duckdb::ColumnBinding(scan.table_index, scanned)));
    update.expressions.push_back(
        duckdb::make_uniq<BoundColumnRefExpression>(column.Type(), duckdb::ColumnBinding(rows.table_index, projected)));
    update.columns.push_back(column.Physical());
  }
  duckdb::ErrorData not_found;
  if (binder.bind_context.GetBinding(duckdb::Identifier(kExcluded), not_found)) {
    update.expressions.front()->SetAlias(kExcluded);
  }
}

void FinishBindingChanges(LogicalOperator& plan) {
  std::vector<LogicalOperator*> writes;
  FindWrites(plan, writes);
  for (LogicalOperator* write : writes) {
    if (write->type == LogicalOperatorType::LOGICAL_INSERT) continue;
    // Row ids are those of the statement's snapshot, and the other write would outdate them.
    if (std::ranges::count(writes, WrittenTable(*write), [](auto* each) { return WrittenTable(*each); }) > 1) {
      ThrowUnsupported("changing a table twice in one statement; use two statements in a transaction");
    }
    if (write->type == LogicalOperatorType::LOGICAL_MERGE_INTO)
      KeepRepeatedKeys(write->Cast<duckdb::LogicalMergeInto>());
  }
}

}  // namespace fulmar::sql
