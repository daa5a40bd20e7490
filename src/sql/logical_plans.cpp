#include "sql/logical_plans.h"

#include <duckdb/planner/expression/bound_columnref_expression.hpp>

namespace fulmar::sql {

void ForEachOperator(OperatorPointer& plan, const std::function<void(OperatorPointer&)>& visit) {
  visit(plan);
  for (OperatorPointer& child : plan->children) ForEachOperator(child, visit);
}

duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> ColumnsOf(duckdb::LogicalOperator& operation) {
  operation.ResolveOperatorTypes();
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> columns;
  for (const duckdb::ColumnBinding& binding : operation.GetColumnBindings()) {
    columns.push_back(duckdb::make_uniq<duckdb::BoundColumnRefExpression>(operation.types[columns.size()], binding));
  }
  return columns;
}

}  // namespace fulmar::sql
