#include "sql/distributed/plans.h"

#include <duckdb/planner/operator/logical_aggregate.hpp>

#include "sql/distributed/serialization.h"

namespace fulmar::sql::distributed {
namespace {

// They follow the plan, as one object for each operator.
enum Fact : duckdb::field_id_t { kEstimate = 100, kIsExchange, kGroupStatistics };

duckdb::LogicalAggregate* AsAggregate(duckdb::LogicalOperator& operation) {
  const bool is_aggregate = operation.type == duckdb::LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY;
  return is_aggregate ? &operation.Cast<duckdb::LogicalAggregate>() : nullptr;
}

void WriteFacts(duckdb::LogicalOperator& operation, duckdb::Serializer& out) {
  const bool is_estimated = operation.has_estimated_cardinality;
  out.WriteProperty(kEstimate, "estimate", is_estimated ? operation.estimated_cardinality : UINT64_MAX);
  out.WriteProperty(kIsExchange, "is_exchange", dynamic_cast<ExchangeLeaf*>(&operation) != nullptr);
  const duckdb::LogicalAggregate* aggregate = AsAggregate(operation);
  if (aggregate == nullptr) return;
  const size_t count = std::min(aggregate->group_stats.size(), aggregate->groups.size());
  out.WriteList(kGroupStatistics, "groups", count, [&](duckdb::Serializer::List& list, duckdb::idx_t group) {
    const auto& statistics = aggregate->group_stats[group];
    const duckdb::LogicalType& type = aggregate->groups[group]->GetReturnType();
    const bool is_useful = statistics && type.IsIntegral() && statistics->GetType() == type;
    list.WriteElement(is_useful ? statistics->Copy() : duckdb::BaseStatistics::CreateUnknown(type));
  });
}

void ReadFacts(duckdb::Deserializer& in, OperatorPointer& operation) {
  const auto estimate = in.ReadProperty<uint64_t>(kEstimate, "estimate");
  if (in.ReadProperty<bool>(kIsExchange, "is_exchange")) {
    auto& leaf = operation->Cast<duckdb::LogicalEmptyResult>();
    operation = duckdb::make_uniq<ExchangeLeaf>(leaf.return_types, leaf.bindings);
  }
  if (estimate != UINT64_MAX) operation->SetEstimatedCardinality(estimate);
  duckdb::LogicalAggregate* aggregate = AsAggregate(*operation);
  if (aggregate == nullptr) return;
  in.ReadList(kGroupStatistics, "groups", [&](duckdb::Deserializer::List& list, duckdb::idx_t group) {
    in.Set<const duckdb::LogicalType&>(aggregate->groups[group]->GetReturnType());
    aggregate->group_stats.push_back(list.ReadElement<duckdb::BaseStatistics>().ToUnique());
    in.Unset<duckdb::LogicalType>();
  });
}

}  // namespace

std::string Pack(OperatorPointer& plan) {
  ObjectWriter writer;
  writer.Write([&](duckdb::Serializer& out) { plan->Serialize(out); });
  ForEachOperator(plan, [&](OperatorPointer& operation) {
    writer.Write([&](duckdb::Serializer& out) { WriteFacts(*operation, out); });
  });
  return std::string(writer.Bytes());
}

OperatorPointer Unpack(duckdb::ClientContext& context, const std::string& bytes) {
  ObjectReader reader(bytes, &context);
  OperatorPointer plan;
  reader.Read([&](duckdb::Deserializer& in) { plan = duckdb::LogicalOperator::Deserialize(in); });
  ForEachOperator(plan, [&](OperatorPointer& operation) {
    reader.Read([&](duckdb::Deserializer& in) { ReadFacts(in, operation); });
  });
  plan->ResolveOperatorTypes();
  return plan;
}

}  // namespace fulmar::sql::distributed
