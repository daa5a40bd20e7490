#include <duckdb/function/builtin_function_lookup.hpp>
#include <duckdb/function/scalar/generic_common.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>

#include "sql/distributed/planner.h"
#include "sql/native/aggregate_lowering.h"
#include "sql/rollups/measures.h"
#include "sql/rollups/merge_functions.h"

namespace fulmar::sql::distributed {
namespace {

using duckdb::BoundAggregateExpression;
using duckdb::LogicalAggregate;

constexpr const char* kCombineStates = "combine_aggr";

ExpressionPointer ColumnAt(duckdb::TableIndex table, size_t index, const duckdb::LogicalType& type) {
  return duckdb::make_uniq<duckdb::BoundColumnRefExpression>(
      type, duckdb::ColumnBinding(table, duckdb::ProjectionIndex(index)));
}

// Brings each group's rows together, and aggregates them there.
Relation AggregateWholeGroups(Stages& stages, OperatorPointer operation, Relation input, const char* note) {
  const auto& aggregate = operation->Cast<LogicalAggregate>();
  input = HasOneGroupingSet(aggregate) ? stages.Colocate(std::move(input), aggregate.groups)
                                       : stages.Gather(std::move(input));
  input.distribution = input.distribution.Through(aggregate.groups, aggregate.group_index);
  input.PutUnder(std::move(operation));
  input.is_ordered = input.is_repeatable = false;
  input.notes.emplace_back(note);
  return input;
}

// The function that merges a call's results for parts of a group, if there is one. These keep the native engine's help.
std::optional<std::string> MergerOfResults(const BoundAggregateExpression& call) {
  const std::string& name = call.Function().GetName().GetIdentifierName();
  if (name == "count" || name == "count_star" || name == rollups::kSumOfCounts) return rollups::kSumOfCounts;
  if (name == "sum" || name == "sum_no_overflow") return "sum";
  constexpr std::array kOwnMergers = {"min", "max", "bool_and", "bool_or", "bit_and", "bit_or", "bit_xor"};
  const bool merges_itself = call.GetChildren().size() == 1 && std::ranges::count(kOwnMergers, name) > 0;
  return merges_itself ? std::optional(name) : std::nullopt;
}

// An aggregate as one over each server's rows, and one that merges what those give.
class SplitAggregate {
 public:
  SplitAggregate(Stages& stages, LogicalAggregate& whole)
      : stages_(stages),
        whole_(whole),
        partial_(duckdb::make_uniq<LogicalAggregate>(stages.NewTableIndex(), stages.NewTableIndex(), Expressions())) {}

  bool IsPossible() {
    return std::ranges::all_of(whole_.expressions,
                               [&](const auto& call) { return Add(call->template Cast<BoundAggregateExpression>()); });
  }

  // `operation` is the whole aggregate, and becomes the one that merges.
  Relation Plan(OperatorPointer operation, Relation input, duckdb::ColumnBindingReplacer& renames) {
    for (size_t index = 0; index < whole_.groups.size(); ++index) {
      ExpressionPointer column = ColumnAt(partial_->group_index, index, whole_.groups[index]->GetReturnType());
      partial_->groups.push_back(std::exchange(whole_.groups[index], std::move(column)));
    }
    for (const auto& statistics : whole_.group_stats) {
      partial_->group_stats.push_back(statistics ? statistics->ToUnique() : nullptr);
    }
    if (whole_.has_estimated_cardinality) partial_->SetEstimatedCardinality(whole_.estimated_cardinality);
    whole_.expressions = std::move(mergers_);
    input.PutUnder(std::move(partial_));
    input.distribution = {};
    input.notes.emplace_back("partial aggregation");
    Relation merged = AggregateWholeGroups(stages_, std::move(operation), std::move(input), "final aggregation");

    Expressions columns = ColumnsOf(whole_);
    std::ranges::move(results_, columns.begin() + std::ssize(whole_.groups));
    merged.Project(stages_.NewTableIndex(), std::move(columns));
    renames.AddReplacements(whole_.GetColumnBindings(), merged.plan->GetColumnBindings());
    return merged;
  }

 private:
  bool Add(const BoundAggregateExpression& call) {
    if (call.IsDistinct() || call.GetOrderBys()) return false;
    duckdb::ClientContext& context = stages_.Context();
    const bool gives_state = call.GetReturnType().IsAggregateState();
    const std::optional<std::string> merger = gives_state ? kCombineStates : MergerOfResults(call);
    auto partial = duckdb::unique_ptr_cast<duckdb::Expression, BoundAggregateExpression>(call.Copy());
    if (!merger) {
      if (!call.Function().HasStateCombineCallback() || !call.Function().HasGetStateTypeCallback()) return false;
      partial = duckdb::ExportAggregateFunction::Bind(std::move(partial));
    }
    const size_t index = mergers_.size();
    Expressions argument = rollups::ListOf(ColumnAt(partial_->aggregate_index, index, partial->GetReturnType()));
    mergers_.push_back(
        rollups::MakeCall(context, duckdb::Identifier(merger.value_or(kCombineStates)), std::move(argument)));
    partial_->expressions.push_back(std::move(partial));
    ExpressionPointer result = ColumnAt(whole_.aggregate_index, index, mergers_.back()->GetReturnType());
    if (!merger) result = duckdb::BindBuiltinScalarExpression(context, "finalize", rollups::ListOf(std::move(result)));
    results_.push_back(duckdb::BoundCastExpression::AddCastToType(context, std::move(result), call.GetReturnType()));
    return true;
  }

  Stages& stages_;
  LogicalAggregate& whole_;
  duckdb::unique_ptr<LogicalAggregate> partial_;
  Expressions mergers_;
  Expressions results_;
};

}  // namespace

Relation PlanAggregate(Stages& stages, OperatorPointer operation, Relation input,
                       duckdb::ColumnBindingReplacer& renames) {
  auto& aggregate = operation->Cast<LogicalAggregate>();
  if (input.is_spread && !input.is_ordered && !(HasOneGroupingSet(aggregate) && input.KeepTogether(aggregate.groups))) {
    SplitAggregate split(stages, aggregate);
    if (split.IsPossible()) return split.Plan(std::move(operation), std::move(input), renames);
  }
  return AggregateWholeGroups(stages, std::move(operation), std::move(input), "aggregation");
}

}  // namespace fulmar::sql::distributed
