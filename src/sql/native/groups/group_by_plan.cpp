#include "sql/native/groups/group_by_plan.h"

#include <duckdb/execution/operator/projection/physical_projection.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>

#include "sql/native/sorted_input.h"

namespace fulmar::sql {

bool HasOneGroupingSet(const duckdb::PhysicalHashAggregate& aggregate) {
  const duckdb::GroupedAggregateData& data = aggregate.grouped_aggregate_data;
  return data.grouping_functions.empty() && aggregate.grouping_sets.size() == 1 &&
         aggregate.grouping_sets[0].size() == data.groups.size();
}

std::optional<GroupByPlan> GroupByPlan::Of(const duckdb::PhysicalHashAggregate& aggregate, const BoundsOfKeys& bounds) {
  const duckdb::GroupedAggregateData& data = aggregate.grouped_aggregate_data;
  const duckdb::PhysicalOperator& input = aggregate.children[0];
  if (data.groups.empty() || !HasOneGroupingSet(aggregate) || input.type != duckdb::PhysicalOperatorType::PROJECTION) {
    return std::nullopt;
  }
  std::optional<SortedKey> sorted_key;
  for (size_t key = 0; key < data.groups.size() && !sorted_key; ++key) {
    const size_t column = data.groups[key]->Cast<duckdb::BoundReferenceExpression>().Index();
    if (const auto scattered = ScatteredValues(input, column)) sorted_key = {column, *scattered};
  }
  std::vector<GroupKeys::Source> sources;
  for (const auto& key : data.groups) {
    if (!GroupKeys::Supports(key->GetReturnType())) return std::nullopt;
    const size_t column = key->Cast<duckdb::BoundReferenceExpression>().Index();
    const auto known = bounds.find(input.Cast<duckdb::PhysicalProjection>().select_list[column].get());
    sources.push_back({column, key->GetReturnType(), known != bounds.end() ? known->second : KeyBounds{},
                       !sorted_key && HasFewTexts(input, column)});
  }
  GroupKeys keys(std::move(sources), input.estimated_cardinality);
  engine::GroupLayout layout = keys.Layout();
  GroupMeasures measures;
  for (const duckdb::BoundAggregateExpression* call : data.bindings) {
    const auto filter =
        call->GetFilter() ? std::optional(aggregate.filter_indexes.at(*call->GetFilter())) : std::nullopt;
    if (!measures.Add(*call, input, filter, layout)) return std::nullopt;
  }
  return GroupByPlan{std::move(keys), std::move(layout), std::move(measures), sorted_key};
}

std::vector<duckdb::Vector> GroupByPlan::KeysOf(const duckdb::DataChunk& input) const {
  std::vector<duckdb::Vector> vectors;
  vectors.reserve(keys.Count());
  for (size_t key = 0; key < keys.Count(); ++key) vectors.push_back(duckdb::Vector::Ref(input.data[keys.Column(key)]));
  return vectors;
}

void GroupByPlan::Write(const engine::GroupRows& table, format::RowRange groups,
                        const GroupKeys::Numberings& numberings, duckdb::DataChunk& output) const {
  const std::span<duckdb::Vector> targets(output.data);
  keys.Decode(layout, numberings, table.Row(groups.begin), groups.Size(), targets);
  measures.Write({table.Row(groups.begin), layout.Width()}, groups.Size(), targets.subspan(keys.Count()));
  output.SetChildCardinality(groups.Size());
}

}  // namespace fulmar::sql
