#include "sql/write/bind_change.h"

#include <algorithm>
#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/function/aggregate_function.hpp>
#include <duckdb/function/builtin_function_lookup.hpp>
#include <duckdb/function/window_function.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_window_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_delete.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_insert.hpp>
#include <duckdb/planner/operator/logical_merge_into.hpp>
#include <duckdb/planner/operator/logical_window.hpp>

#include "sql/catalog/table_access.h"
#include "sql/catalog/unsupported.h"
#include "sql/errors.h"
#include "table/read_only.h"

namespace fulmar::sql {
namespace {

using duckdb::BoundColumnRefExpression;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

// DuckDB binds these two forms of INSERT as a MERGE. The alias of the update's first value remembers which it was.
constexpr const char* kDoUpdate = "ON CONFLICT DO UPDATE";
constexpr const char* kOrReplace = "OR REPLACE";

// Null for an UPDATE, or a MERGE that the user wrote.
const char* FormOfInsert(duckdb::Binder& binder, const duckdb::LogicalProjection& rows,
                         const duckdb::LogicalUpdate& update) {
  duckdb::ErrorData not_found;
  auto new_rows = binder.bind_context.GetBinding(duckdb::Identifier("excluded"), not_found);
  if (!new_rows) return nullptr;
  // The assignments of OR REPLACE, if it needs any, are not in the statement's text.
  bool is_generated = update.columns.empty();
  duckdb::ExpressionIterator::VisitExpression<BoundColumnRefExpression>(
      *rows.expressions.back(), [&](const BoundColumnRefExpression& column) {
        is_generated |= column.Binding().table_index == new_rows->GetIndex() && !column.HasQueryLocation();
      });
  return is_generated ? kOrReplace : kDoUpdate;
}

void KeepLastRows(duckdb::Binder& binder, duckdb::LogicalDistinct& distinct) {
  auto place = duckdb::GetBuiltinWindowFunction(binder.context, "row_number", {})->Bind(binder.context);
  place->WindowStartMutable() = duckdb::WindowBoundary::UNBOUNDED_PRECEDING;
  place->WindowEndMutable() = duckdb::WindowBoundary::CURRENT_ROW_ROWS;
  auto numbered = duckdb::make_uniq<duckdb::LogicalWindow>(binder.GenerateTableIndex());
  const duckdb::ColumnBinding binding(numbered->window_index, duckdb::ProjectionIndex(0));
  distinct.order_by = duckdb::make_uniq<duckdb::BoundOrderModifier>();
  distinct.order_by->orders.emplace_back(duckdb::OrderType::DESCENDING, duckdb::OrderByNullType::NULLS_LAST,
                                         duckdb::make_uniq<BoundColumnRefExpression>(place->GetReturnType(), binding));
  numbered->expressions.push_back(std::move(place));
  numbered->AddChild(std::move(distinct.children.front()));
  distinct.children.front() = std::move(numbered);
}

// DuckDB keeps any one of the new rows that share a key, which would lose the others without a word. OR REPLACE keeps
// the last instead. DO UPDATE keeps them all, and is then refused as PostgreSQL refuses it.
void SettleRepeatedKeys(duckdb::Binder& binder, duckdb::LogicalMergeInto& merge) {
  const auto matched = merge.actions.find(duckdb::MergeActionCondition::WHEN_MATCHED);
  if (matched == merge.actions.end() || matched->second.front()->expressions.empty()) return;
  const duckdb::Identifier& form = matched->second.front()->expressions.front()->GetAlias();
  LogicalOperator& join = *merge.children.front()->children.front();
  if (join.children.size() != 2 || join.children.front()->type != LogicalOperatorType::LOGICAL_DISTINCT) return;
  auto& distinct = join.children.front()->Cast<duckdb::LogicalDistinct>();
  if (distinct.distinct_type != duckdb::DistinctType::DISTINCT_ON) return;
  if (form == kOrReplace) {
    KeepLastRows(binder, distinct);
  } else if (form == kDoUpdate) {
    join.children.front() = std::move(distinct.children.front());
  }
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
  const char* form = FormOfInsert(binder, rows, update);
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
  if (form != nullptr) update.expressions.front()->SetAlias(form);
}

void FinishBindingChanges(duckdb::Binder& binder, LogicalOperator& plan) {
  std::vector<LogicalOperator*> writes;
  FindWrites(plan, writes);
  for (LogicalOperator* write : writes) {
    const catalog::TableDefinition& written = DefinitionOf(*WrittenTable(*write));
    if (written.IsExternal()) CalledByDuckDb([&] { table::RequireWritable(written); });
    if (write->type == LogicalOperatorType::LOGICAL_INSERT) continue;
    // Row ids are those of the statement's snapshot, and the other write would outdate them.
    if (std::ranges::count(writes, WrittenTable(*write), [](auto* each) { return WrittenTable(*each); }) > 1) {
      ThrowUnsupported("changing a table twice in one statement; use two statements in a transaction");
    }
    if (write->type == LogicalOperatorType::LOGICAL_MERGE_INTO) {
      SettleRepeatedKeys(binder, write->Cast<duckdb::LogicalMergeInto>());
    }
  }
}

}  // namespace fulmar::sql
