#include "sql/served_insert/insert_plan.h"

#include <algorithm>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/star_expression.hpp>
#include <duckdb/parser/query_node/insert_query_node.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/expressionlistref.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <numeric>

#include "sql/catalog/attach.h"
#include "sql/catalog/table_access.h"
#include "sql/served_insert/cell_binder.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::InsertQueryNode;
using duckdb::LogicalTypeId;

duckdb::TableCatalogEntry& FindTable(duckdb::Binder& binder, const InsertQueryNode& insert) {
  const duckdb::EntryLookupInfo lookup(duckdb::CatalogType::TABLE_ENTRY, binder.BindTableName(insert.qualified_name));
  duckdb::CatalogEntry& entry = *binder.GetCatalogEntry(lookup, duckdb::OnEntryNotFound::THROW_EXCEPTION);
  RequireForServing(entry.type == duckdb::CatalogType::TABLE_ENTRY && entry.ParentCatalog().GetName() == kDatabaseName);
  return entry.Cast<duckdb::TableCatalogEntry>();
}

// Where in the table each of the statement's values goes.
std::vector<size_t> NamedPositions(const InsertQueryNode& insert, const duckdb::ColumnList& columns) {
  std::vector<size_t> positions(insert.columns.empty() ? columns.LogicalColumnCount() : 0);
  std::iota(positions.begin(), positions.end(), 0);
  for (const duckdb::Identifier& name : insert.columns) {
    RequireForServing(columns.ColumnExists(name));
    const size_t position = columns.GetColumn(name).Logical().index;
    RequireForServing(std::ranges::find(positions, position) == positions.end());
    positions.push_back(position);
  }
  return positions;
}

const duckdb::SelectNode& PlainSelect(const InsertQueryNode& insert) {
  RequireForServing(insert.select_statement &&
                    insert.select_statement->node->type == duckdb::QueryNodeType::SELECT_NODE);
  const auto& select = insert.select_statement->node->Cast<duckdb::SelectNode>();
  RequireForServing(select.cte_map.map.empty() && select.modifiers.empty() && !select.where_clause && !select.having &&
                    !select.qualify && !select.sample && !select.from_table->sample &&
                    select.groups.grouping_sets.empty() &&
                    select.aggregate_handling == duckdb::AggregateHandling::STANDARD_HANDLING);
  return select;
}

Cell BindDefault(CellBinder& binder, const duckdb::ColumnDefinition& column) {
  if (column.HasDefaultValue()) return binder.BindDefault(column.DefaultValue(), column.Type());
  return binder.BindDefault(*duckdb::ConstantExpression::Null(), column.Type());
}

void BindValues(CellBinder& binder, const duckdb::ExpressionListRef& list, const duckdb::ColumnList& columns,
                const std::vector<size_t>& positions, InsertPlan& plan) {
  plan.row_count = list.values.size();
  for (const auto& row : list.values) {
    RequireForServing(row.size() == positions.size());
    for (size_t i = 0; i < row.size(); ++i) {
      const duckdb::ColumnDefinition& column = columns.GetColumn(duckdb::LogicalIndex(positions[i]));
      const bool is_default = row[i]->GetExpressionType() == duckdb::ExpressionType::VALUE_DEFAULT;
      plan.columns[positions[i]].cells.push_back(is_default ? BindDefault(binder, column)
                                                            : binder.BindValue(*row[i], column.Type()));
    }
  }
}

void BindSelect(CellBinder& binder, const duckdb::SelectNode& select, const duckdb::ColumnList& columns,
                const std::vector<size_t>& positions, InsertPlan& plan) {
  RequireForServing(select.from_table->type == duckdb::TableReferenceType::EMPTY_FROM &&
                    select.select_list.size() == positions.size());
  plan.row_count = 1;
  for (size_t i = 0; i < positions.size(); ++i) {
    RequireForServing(select.select_list[i]->GetAlias() != "current_timestamp");
    Cell cell =
        binder.BindSelected(*select.select_list[i], columns.GetColumn(duckdb::LogicalIndex(positions[i])).Type());
    if (cell.IsUnnested()) plan.row_count = 0;
    plan.columns[positions[i]].cells.push_back(std::move(cell));
  }
}

// Knows only the commonest keys, a column and the day of a timestamp.
bool NeverFails(const duckdb::Expression& key) {
  if (key.GetExpressionClass() == duckdb::ExpressionClass::BOUND_REF) return true;
  if (!duckdb::BoundCastExpression::IsCast(key) || key.GetReturnType().id() != LogicalTypeId::DATE) return false;
  const duckdb::Expression& source = duckdb::BoundCastExpression::Child(key.Cast<duckdb::BoundFunctionExpression>());
  return source.GetReturnType().id() == LogicalTypeId::TIMESTAMP && NeverFails(source);
}

std::vector<Computation> FalliblePartitionKeys(duckdb::ClientContext& context, const duckdb::TableCatalogEntry& table) {
  std::vector<Computation> keys;
  for (PartitionKey& key : BindPartitionKeys(context, table)) {
    if (NeverFails(*key.expression)) continue;
    RequireForServing(std::ranges::all_of(keys.emplace_back(std::move(key.expression)).InputTypes(), HasOrderedKeys));
  }
  return keys;
}

}  // namespace

InsertPlan PlanServedInsert(const Operands& operands) {
  const auto statement = ParseWithMarks(operands);
  RequireForServing(statement->type == duckdb::StatementType::INSERT_STATEMENT);
  const InsertQueryNode& insert = *statement->Cast<duckdb::InsertStatement>().node;
  RequireForServing(insert.cte_map.map.empty() && insert.returning_list.empty() && !insert.on_conflict_info &&
                    insert.column_order == duckdb::InsertColumnOrder::INSERT_BY_POSITION);
  const duckdb::SelectNode& select = PlainSelect(insert);
  const auto statement_binder = duckdb::Binder::CreateBinder(operands.Context());
  const duckdb::TableCatalogEntry& table = FindTable(*statement_binder, insert);
  const duckdb::ColumnList& columns = table.GetColumns();

  InsertPlan plan;
  plan.table = DefinitionOf(table).id;
  for (const duckdb::ColumnDefinition& column : columns.Logical()) {
    plan.columns.push_back({EmptyColumn(column.Type()), DefinitionOf(table).columns[plan.columns.size()].not_null});
  }
  CellBinder binder(*statement_binder, operands);
  if (const auto list = insert.GetValuesList()) {
    RequireForServing(select.select_list.front()->Equals(duckdb::StarExpression()));
    BindValues(binder, *list, columns, NamedPositions(insert, columns), plan);
  } else {
    BindSelect(binder, select, columns, NamedPositions(insert, columns), plan);
  }
  RequireForServing(binder.HasMetEachLiteralOnce());
  for (const duckdb::ColumnDefinition& column : columns.Logical()) {
    std::vector<Cell>& cells = plan.columns[column.Logical().index].cells;
    if (cells.empty()) cells.push_back(BindDefault(binder, column));
  }
  plan.partition_keys = FalliblePartitionKeys(operands.Context(), table);
  return plan;
}

}  // namespace fulmar::sql
