#include "sql/served/planner.h"

#include <duckdb/planner/expression/bound_columnref_expression.hpp>

#include "sql/logical_plans.h"
#include "sql/served/step_planner.h"

namespace fulmar::sql::served {
namespace {

using duckdb::LogicalOperatorType;

// The planner recurses on the operators, and a plan's memory grows with them.
constexpr size_t kMaxOperators = 256;

// Puts the query of each WITH in the place that names it.
class WithInliner {
 public:
  void Visit(OperatorPointer& operation) {
    if (++operators_ > kMaxOperators) Decline("it is too large");
    if (operation->type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE) {
      auto& with = operation->Cast<duckdb::LogicalMaterializedCTE>();
      Visit(with.children[0]);
      queries_[with.table_index.index] = std::move(with.children[0]);
      OperatorPointer body = std::move(with.children[1]);
      operation = std::move(body);
      Visit(operation);
    } else if (operation->type == LogicalOperatorType::LOGICAL_CTE_REF) {
      operation = QueryOf(operation->Cast<duckdb::LogicalCTERef>());
    } else {
      for (OperatorPointer& child : operation->children) Visit(child);
    }
  }

 private:
  OperatorPointer QueryOf(const duckdb::LogicalCTERef& reference) {
    OperatorPointer query = std::move(queries_[reference.cte_index.index]);
    if (!query) Decline("it uses a WITH query more than once");
    duckdb::vector<ExpressionPointer> columns;
    for (const duckdb::ColumnBinding binding : query->GetColumnBindings()) {
      columns.push_back(
          duckdb::make_uniq<duckdb::BoundColumnRefExpression>(reference.chunk_types[columns.size()], binding));
    }
    auto projection = duckdb::make_uniq<duckdb::LogicalProjection>(reference.table_index, std::move(columns));
    projection->children.push_back(std::move(query));
    return projection;
  }

  std::map<size_t, OperatorPointer> queries_;
  size_t operators_ = 0;
};

}  // namespace

void InlineWith(OperatorPointer& plan) { WithInliner().Visit(plan); }

Steps PlanSteps(duckdb::ClientContext& context, const catalog::Snapshot& snapshot, std::span<const Argument> arguments,
                OperatorPointer& plan) {
  return StepPlanner(context, snapshot, arguments).Plan(*plan);
}

}  // namespace fulmar::sql::served
