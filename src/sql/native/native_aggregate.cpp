#include "sql/native/native_aggregate.h"

#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "sql/native/aggregate_function.h"
#include "sql/native/native_memory.h"
#include "sql/native/replacement.h"
#include "sql/native/scan_chain.h"
#include "sql/scan/value_tests.h"

namespace fulmar::sql {
namespace {

using duckdb::Expression;

// Above this, the partitioned aggregation of NativeGroupBy is faster.
constexpr double kMaxGroups = 1 << 16;
// That would need DuckDB to unnest the lists.
constexpr double kMaxGroupsOfElements = 1 << 20;

class AggregateLowerer {
 public:
  AggregateLowerer(ScanChain& chain, duckdb::TableIndex index)
      : chain_(chain), program_(chain.Plan().program), index_(index) {
    aggregation_.plan.unnest = chain.Unnest();
  }

  bool AddKey(const Expression& key) {
    auto output = LowerKey(key);
    if (output == nullptr) return false;
    chain_.Plan().description["Groups"].push_back(names_.back().GetIdentifierName());
    outputs_.push_back(std::move(output));
    return true;
  }

  bool AddAggregate(const duckdb::BoundAggregateExpression& call) {
    if (!aggregation_.AddAggregate(program_, chain_.Lowerer(), call)) return false;
    outputs_.push_back(AddColumn(call));
    chain_.Plan().description["Aggregates"].push_back(names_.back().GetIdentifierName());
    return true;
  }

  bool IsSmallEnough(duckdb::ClientContext& context) const {
    return aggregation_.plan.GroupsEstimate(program_) <=
               (aggregation_.plan.unnest ? kMaxGroupsOfElements : kMaxGroups) &&
           FitsInMemory(context, aggregation_.plan.MemoryEstimate(program_));
  }

  duckdb::unique_ptr<duckdb::LogicalOperator> Finish(duckdb::TableIndex projection_index) && {
    auto plan = duckdb::make_uniq<AggregateScanPlan>(chain_.Plan());
    plan->aggregation = std::move(aggregation_);
    auto get = duckdb::make_uniq<duckdb::LogicalGet>(index_, duckdb::BoundTableFunction(AggregateFunction()),
                                                     std::move(plan), types_, names_);
    for (size_t column = 0; column < types_.size(); ++column) get->AddColumnId(column);
    auto projection = duckdb::make_uniq<duckdb::LogicalProjection>(projection_index, std::move(outputs_));
    projection->children.push_back(std::move(get));
    return projection;
  }

 private:
  // Adds a column to the native operator's output, and returns a reference to it.
  duckdb::unique_ptr<Expression> AddColumn(const Expression& source) {
    const duckdb::ColumnBinding binding(index_, duckdb::ProjectionIndex(types_.size()));
    types_.push_back(source.GetReturnType());
    names_.push_back(source.GetName());
    return duckdb::make_uniq<duckdb::BoundColumnRefExpression>(names_.back(), types_.back(), binding);
  }

  // Returns the expression that gives the key from the native operator's output, or null.
  duckdb::unique_ptr<Expression> LowerKey(const Expression& reference) {
    const Expression& key = chain_.Lowerer().Resolve(reference);
    if (KeepsValuesApart(key)) {
      auto argument = LowerKey(*ArgumentsOf(key)[0]);
      if (argument == nullptr) return nullptr;
      auto output = key.Copy();
      output->Cast<duckdb::BoundFunctionExpression>().GetChildrenMutable()[0] = std::move(argument);
      return output;
    }
    return aggregation_.AddKey(program_, chain_.Lowerer(), key) ? AddColumn(key) : nullptr;
  }

  ScanChain& chain_;
  engine::Program& program_;
  duckdb::TableIndex index_;
  LoweredAggregation aggregation_;
  duckdb::vector<duckdb::LogicalType> types_;
  duckdb::vector<duckdb::Identifier> names_;
  duckdb::vector<duckdb::unique_ptr<Expression>> outputs_;
};

}  // namespace

bool KeepsValuesApart(const Expression& key) {
  return duckdb::BoundCastExpression::IsCast(key) &&
         !duckdb::BoundCastExpression::IsTryCast(key.Cast<duckdb::BoundFunctionExpression>()) &&
         key.GetReturnType().IsIntegral() && ArgumentsOf(key)[0]->GetReturnType().IsIntegral();
}

bool TryNativeAggregate(duckdb::Optimizer& optimizer, duckdb::unique_ptr<duckdb::LogicalOperator>& operation) {
  if (operation->type != duckdb::LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY) return false;
  const auto& aggregate = operation->Cast<duckdb::LogicalAggregate>();
  const auto chain = HasPlainGroups(aggregate)
                         ? ScanChain::Lower(optimizer.GetContext(), *operation->children[0], /*may_unnest=*/true)
                         : nullptr;
  if (chain == nullptr) return false;

  AggregateLowerer lowerer(*chain, optimizer.binder.GenerateTableIndex());
  for (const auto& key : aggregate.groups) {
    if (!lowerer.AddKey(*key)) return false;
  }
  for (const auto& call : aggregate.expressions) {
    if (!lowerer.AddAggregate(call->Cast<duckdb::BoundAggregateExpression>())) return false;
  }
  if (!lowerer.IsSmallEnough(optimizer.GetContext())) return false;
  operation = duckdb::make_uniq<Replacement>(operation->GetColumnBindings(), operation->GetTableIndex(),
                                             operation->estimated_cardinality,
                                             std::move(lowerer).Finish(optimizer.binder.GenerateTableIndex()));
  return true;
}

}  // namespace fulmar::sql
