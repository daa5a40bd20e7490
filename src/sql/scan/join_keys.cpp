#include "sql/scan/join_keys.h"

#include <duckdb/planner/expression/list.hpp>

#include "engine/join/key_filter.h"
#include "sql/scan/expression_lowerer.h"
#include "sql/scan/partition_conditions.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::BoundConstantExpression;
using duckdb::ExpressionType;
using ExpressionPointer = duckdb::unique_ptr<duckdb::Expression>;

const duckdb::LogicalType& TypeOf(const ScanPlan& plan, const engine::Node& column) {
  return plan.table.GetColumn(duckdb::LogicalIndex(column.constant)).Type();
}

// None unless they are few. A key may be of a wider type than the column.
std::vector<duckdb::Value> Listed(const ScanPlan& plan, const engine::Node& column, const engine::KeyFilter& keys) {
  constexpr size_t kMostListed = 64;
  std::vector<duckdb::Value> values;
  const format::IntegerSet outline(keys.Outline());
  for (const format::Interval interval : outline.Overlapping(column.range)) {
    const format::Interval part{std::max(interval.low, column.range.low), std::min(interval.high, column.range.high)};
    for (uint64_t step = 0; step <= format::Distance(part.low, part.high); ++step) {
      if (values.size() == kMostListed) return {};
      values.push_back(FromKey(format::Advance(part.low, step), TypeOf(plan, column)));
    }
  }
  return values;
}

// Appends predicates on the table's column.
void Describe(const ScanPlan& plan, const engine::Node& column, const WantedKeys& keys,
              std::vector<ExpressionPointer>& predicates) {
  const duckdb::BoundReferenceExpression reference(TypeOf(plan, column), column.constant);
  if (keys.is_range) {
    const auto [least, greatest] = std::minmax(keys.values[0], keys.values[1]);
    for (const auto& [comparison, bound] : {std::pair(ExpressionType::COMPARE_GREATERTHANOREQUALTO, least),
                                            std::pair(ExpressionType::COMPARE_LESSTHANOREQUALTO, greatest)}) {
      predicates.push_back(duckdb::BoundComparisonExpression::Create(
          comparison, reference.Copy(), duckdb::make_uniq<BoundConstantExpression>(bound)));
    }
  } else if (!keys.values.empty()) {
    auto list =
        duckdb::make_uniq<duckdb::BoundOperatorExpression>(ExpressionType::COMPARE_IN, duckdb::LogicalType::BOOLEAN);
    list->GetChildrenMutable().push_back(reference.Copy());
    for (const duckdb::Value& value : keys.values) {
      list->GetChildrenMutable().push_back(duckdb::make_uniq<BoundConstantExpression>(value));
    }
    predicates.push_back(std::move(list));
  }
}

}  // namespace

ScanPlan WithJoinKeys(duckdb::ClientContext& context, ScanPlan plan) {
  const bool is_partitioned = !plan.rollup && !plan.program.Table().Definition().partition_by.empty();
  std::vector<ExpressionPointer> predicates;
  for (const JoinedValue& joined : plan.joined) {
    const std::shared_ptr<const WantedKeys> keys = joined.keys->load();
    if (keys == nullptr) continue;
    const engine::Node value = plan.program[joined.value];
    if (keys->integers != nullptr) {
      plan.filters.push_back(plan.program.AmongKeys(joined.value, keys->integers));
      if (is_partitioned && value.operation == engine::Operation::kColumn && value.path.empty()) {
        Describe(plan, value, {.values = Listed(plan, value, *keys->integers)}, predicates);
      }
      continue;
    }
    const size_t first = predicates.size();
    Describe(plan, value, *keys, predicates);
    for (const ExpressionPointer& predicate : std::span(predicates).subspan(first)) {
      if (const auto lowered = ExpressionLowerer(plan.program).Predicate(*predicate)) plan.filters.push_back(*lowered);
    }
  }
  std::ranges::move(PartitionConditions(context, plan.table, predicates), std::back_inserter(plan.conditions));
  return plan;
}

}  // namespace fulmar::sql
