#include <duckdb/function/builtin_function_lookup.hpp>
#include <duckdb/planner/operator/logical_limit.hpp>
#include <duckdb/planner/operator/logical_order.hpp>
#include <duckdb/planner/operator/logical_top_n.hpp>

#include "sql/distributed/planner.h"

namespace fulmar::sql::distributed {
namespace {

constexpr uint64_t kSamplesForAShard = 200;

// Bytes that are in the order of the rows.
ExpressionPointer SortKeyOf(duckdb::ClientContext& context, const duckdb::vector<duckdb::BoundOrderByNode>& orders) {
  const auto text = [](const std::string& value) {
    return duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(value));
  };
  Expressions arguments;
  for (const duckdb::BoundOrderByNode& order : orders) {
    arguments.push_back(order.expression->Copy());
    arguments.push_back(text(order.GetOrderModifier()));
  }
  // Without some text, a short key would be a number.
  arguments.push_back(text(""));
  arguments.push_back(text(orders.front().GetOrderModifier()));
  return duckdb::BindBuiltinScalarExpression(context, "create_sort_key", std::move(arguments));
}

// Keys that cut the rows into that many ranges of about the same size.
std::vector<std::string> Boundaries(Stages& stages, const std::shared_ptr<Output>& rows, const duckdb::Expression& key,
                                    uint32_t shards) {
  Relation sample = Relation::PiecesOf(rows);
  sample.Project(stages.NewTableIndex(), rollups::ListOf(key.Copy()));
  sample.notes.emplace_back("sample");
  const Routing routing{.kind = Routing::Kind::kSample, .size = rows->rows / (kSamplesForAShard * shards) + 1};
  std::vector<std::string> keys;
  for (const duckdb::Value& value : stages.ValuesOf(*stages.Run(std::move(sample), routing))) {
    keys.push_back(duckdb::StringValue::Get(value));
  }
  std::ranges::sort(keys);
  std::vector<std::string> boundaries;
  for (uint32_t shard = 1; shard < shards; ++shard) boundaries.push_back(keys[keys.size() * shard / shards]);
  return boundaries;
}

Relation InRanges(Stages& stages, Relation input, const duckdb::vector<duckdb::BoundOrderByNode>& orders) {
  const std::shared_ptr<Output> rows = stages.Run(std::move(input));
  const uint32_t shards = stages.ShardsFor(rows->rows);
  if (shards == 1) return Relation::AllOf(rows);
  const Expressions key = rollups::ListOf(SortKeyOf(stages.Context(), orders));
  Routing routing{
      .kind = Routing::Kind::kByRange, .buckets = shards, .boundaries = Boundaries(stages, rows, *key[0], shards)};
  Relation dealt = Relation::PiecesOf(rows);
  dealt.notes.emplace_back("range partitioning");
  return Relation::ShardsOf(stages.Run(std::move(dealt), std::move(routing), key), shards, {});
}

// Nothing unless it is a constant, or absent.
std::optional<uint64_t> CountOf(const duckdb::BoundLimitNode& node) {
  if (node.Type() == duckdb::LimitNodeType::UNSET) return 0;
  return node.Type() == duckdb::LimitNodeType::CONSTANT_VALUE ? std::optional(node.GetConstantValue()) : std::nullopt;
}

// DuckDB takes no higher limit, and no higher offset.
constexpr uint64_t kMostLimit = uint64_t{1} << 62;

}  // namespace

Relation PlanSort(Stages& stages, OperatorPointer operation, Relation input) {
  if (input.is_spread) input = InRanges(stages, std::move(input), operation->Cast<duckdb::LogicalOrder>().orders);
  input.PutUnder(std::move(operation));
  input.is_ordered = true;
  input.notes.emplace_back("sort");
  return input;
}

Relation PlanTopN(Stages& stages, OperatorPointer operation, Relation input) {
  const auto& top = operation->Cast<duckdb::LogicalTopN>();
  if (input.is_spread) {
    duckdb::vector<duckdb::BoundOrderByNode> orders;
    for (const duckdb::BoundOrderByNode& order : top.orders) orders.push_back(order.Copy());
    input.PutUnder(duckdb::make_uniq<duckdb::LogicalTopN>(std::move(orders), top.limit + top.offset, 0));
    input.notes.emplace_back("partial top-N");
    input = stages.Gather(std::move(input));
  }
  input.PutUnder(std::move(operation));
  input.is_ordered = true;
  input.is_repeatable = false;
  input.notes.emplace_back("top-N");
  return input;
}

Relation PlanLimit(Stages& stages, OperatorPointer operation, Relation input) {
  const auto& limit = operation->Cast<duckdb::LogicalLimit>();
  const std::optional<uint64_t> offset = CountOf(limit.offset_val);
  if (input.is_spread && offset && limit.limit_val.Type() == duckdb::LimitNodeType::CONSTANT_VALUE) {
    const auto rows = static_cast<int64_t>(std::min(limit.limit_val.GetConstantValue() + *offset, kMostLimit));
    input.PutUnder(
        duckdb::make_uniq<duckdb::LogicalLimit>(duckdb::BoundLimitNode::ConstantValue(rows), duckdb::BoundLimitNode()));
    input.notes.emplace_back("partial limit");
  }
  input = stages.Gather(std::move(input));
  input.PutUnder(std::move(operation));
  input.is_repeatable = false;
  input.notes.emplace_back("limit");
  return input;
}

}  // namespace fulmar::sql::distributed
