#include "sql/write/plan_change.h"

#include <duckdb/planner/expression/bound_conjunction_expression.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>

#include "sql/catalog/table_entry.h"
#include "sql/write/change_rows.h"

namespace fulmar::sql {
namespace {

using duckdb::ExpressionType;
using duckdb::MergeActionCondition;
using duckdb::MergeActionType;
using duckdb::PhysicalOperator;
using duckdb::PhysicalPlanGenerator;
using Expression = duckdb::unique_ptr<duckdb::Expression>;
using Expressions = duckdb::vector<Expression>;

// BindWholeRows has made an update set every column.
Expressions InTableOrder(const duckdb::vector<duckdb::PhysicalIndex>& columns, Expressions values) {
  Expressions ordered(columns.size());
  for (size_t index = 0; index < columns.size(); ++index) ordered[columns[index].index] = std::move(values[index]);
  return ordered;
}

Expression NullTest(ExpressionType test, const PhysicalOperator& rows, size_t position) {
  auto expression = duckdb::make_uniq<duckdb::BoundOperatorExpression>(test, duckdb::LogicalType::BOOLEAN);
  expression->GetChildrenMutable().push_back(
      duckdb::make_uniq<duckdb::BoundReferenceExpression>(rows.types[position], position));
  return expression;
}

Expression And(Expression left, Expression right) {
  if (!right) return left;
  return duckdb::make_uniq<duckdb::BoundConjunctionExpression>(ExpressionType::CONJUNCTION_AND, std::move(left),
                                                               std::move(right));
}

// The outer join of a MERGE leaves the row id NULL where the table has no match, and a marker where the source has
// none.
Expression MatchTest(const duckdb::LogicalMergeInto& merge, const PhysicalOperator& rows, MergeActionCondition match) {
  if (match == MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET) {
    return NullTest(ExpressionType::OPERATOR_IS_NULL, rows, merge.row_id_start);
  }
  if (match == MergeActionCondition::WHEN_NOT_MATCHED_BY_SOURCE) {
    return NullTest(ExpressionType::OPERATOR_IS_NULL, rows, merge.source_marker.GetIndex());
  }
  Expression in_table = NullTest(ExpressionType::OPERATOR_IS_NOT_NULL, rows, merge.row_id_start);
  if (!merge.source_marker.IsValid()) return in_table;
  return And(std::move(in_table), NullTest(ExpressionType::OPERATOR_IS_NOT_NULL, rows, merge.source_marker.GetIndex()));
}

template <typename Statement>
PhysicalOperator& PlanChanges(PhysicalPlanGenerator& planner, Statement& statement, PhysicalOperator& rows,
                              RowChanges changes) {
  duckdb::TableCatalogEntry& table = statement.table;
  changes.scanned = table.Cast<TableEntry>().Snapshot();
  PhysicalOperator& sink =
      planner.Make<ChangeRows>(std::make_shared<WriteTarget>(table), std::move(changes),
                               statement.return_chunk ? statement.types : duckdb::vector<duckdb::LogicalType>());
  sink.children.push_back(rows);
  return sink;
}

}  // namespace

PhysicalOperator& PlanUpdate(PhysicalPlanGenerator& planner, duckdb::LogicalUpdate& update, PhysicalOperator& rows) {
  RowChanges changes{.statement = RowChanges::Statement::kUpdate, .row_id_position = rows.types.size() - 1};
  changes.actions.push_back(
      {.type = MergeActionType::MERGE_UPDATE, .values = InTableOrder(update.columns, std::move(update.expressions))});
  return PlanChanges(planner, update, rows, std::move(changes));
}

PhysicalOperator& PlanDelete(PhysicalPlanGenerator& planner, duckdb::LogicalDelete& deletion, PhysicalOperator& rows) {
  RowChanges changes{.statement = RowChanges::Statement::kDelete,
                     .row_id_position = deletion.expressions.front()->Cast<duckdb::BoundReferenceExpression>().Index()};
  changes.actions.push_back({.type = MergeActionType::MERGE_DELETE});
  return PlanChanges(planner, deletion, rows, std::move(changes));
}

PhysicalOperator& PlanMergeInto(PhysicalPlanGenerator& planner, duckdb::LogicalMergeInto& merge,
                                PhysicalOperator& rows) {
  RowChanges changes{.statement = RowChanges::Statement::kMerge, .row_id_position = merge.row_id_start};
  for (auto& [match, actions] : merge.actions) {
    for (auto& action : actions) {
      Expressions values = std::move(action->expressions);
      if (action->action_type == MergeActionType::MERGE_UPDATE)
        values = InTableOrder(action->columns, std::move(values));
      changes.actions.push_back({.type = action->action_type,
                                 .condition = And(MatchTest(merge, rows, match), std::move(action->condition)),
                                 .values = std::move(values)});
    }
  }
  return PlanChanges(planner, merge, rows, std::move(changes));
}

}  // namespace fulmar::sql
