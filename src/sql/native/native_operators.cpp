#include "sql/native/native_operators.h"

#include <duckdb/execution/operator/aggregate/physical_perfecthash_aggregate.hpp>
#include <duckdb/execution/operator/aggregate/physical_ungrouped_aggregate.hpp>
#include <duckdb/execution/operator/filter/physical_filter.hpp>
#include <duckdb/execution/operator/scan/physical_table_scan.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_extension_operator.hpp>
#include <duckdb/storage/statistics/base_statistics.hpp>

#include "sql/errors.h"
#include "sql/native/groups/native_group_by.h"
#include "sql/native/join/key_pushdown.h"
#include "sql/native/join/merge_join.h"
#include "sql/native/scanned_column.h"
#include "sql/native/text_projection.h"
#include "sql/scan/value_tests.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::JoinType;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;
using duckdb::PhysicalOperator;
using duckdb::PhysicalOperatorType;

KeyBounds BoundsOf(const duckdb::BaseStatistics& statistics, const duckdb::LogicalType& type) {
  KeyBounds bounds{.nullable = statistics.CanHaveNull()};
  if (statistics.GetType() != type || !IsStoredAsInteger(type) ||
      statistics.GetStatsType() != duckdb::StatisticsType::NUMERIC_STATS ||
      !duckdb::NumericStats::HasMinMax(statistics)) {
    return bounds;
  }
  const format::Interval range{std::get<int64_t>(ToKey(duckdb::NumericStats::Min(statistics))),
                               std::get<int64_t>(ToKey(duckdb::NumericStats::Max(statistics)))};
  if (!range.Empty()) bounds.range = range;
  return bounds;
}

// Physical planning drops the statistics, but keeps each key's expression.
void CollectBounds(const LogicalOperator& operation, BoundsOfKeys& bounds) {
  for (const auto& child : operation.children) CollectBounds(*child, bounds);
  if (operation.type != LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY) return;
  const auto& aggregate = operation.Cast<duckdb::LogicalAggregate>();
  for (size_t key = 0; key < aggregate.groups.size() && aggregate.group_stats.size() == aggregate.groups.size();
       ++key) {
    if (aggregate.group_stats[key] == nullptr) continue;
    bounds[aggregate.groups[key].get()] = BoundsOf(*aggregate.group_stats[key], aggregate.groups[key]->GetReturnType());
  }
}

bool RequiresColumn(const duckdb::Expression& predicate, size_t column) {
  if (predicate.GetExpressionClass() == duckdb::ExpressionClass::BOUND_REF) {
    return predicate.Cast<duckdb::BoundReferenceExpression>().Index() == column;
  }
  return predicate.GetExpressionType() == duckdb::ExpressionType::CONJUNCTION_AND &&
         std::ranges::any_of(ArgumentsOf(predicate), [&](const auto& part) { return RequiresColumn(*part, column); });
}

// The scan from which an operator's rows stream, if only operators that take any dictionary lie between.
void NoteNativeConsumer(PhysicalOperator& input) {
  if (input.type == PhysicalOperatorType::PROJECTION || input.type == PhysicalOperatorType::FILTER ||
      dynamic_cast<NativeJoin*>(&input) != nullptr) {
    return NoteNativeConsumer(input.children[0]);
  }
  if (input.type != PhysicalOperatorType::TABLE_SCAN) return;
  if (ScanPlan* plan = PlanOf(input.Cast<duckdb::PhysicalTableScan>())) {
    plan->in_any_order = plan->keeps_large_dictionaries = true;
  }
}

bool IgnoresRepeats(const duckdb::unique_ptr<duckdb::Expression>& aggregate) {
  const auto& call = aggregate->Cast<duckdb::BoundAggregateExpression>();
  const std::string& name = call.Function().GetName().GetIdentifierName();
  return call.GetChildren().size() == 1 && (call.IsDistinct() || name == "min" || name == "max");
}

// For the input of an operator to which equal rows mean no more than one.
void NoteNeedlessRepeats(PhysicalOperator& input) {
  if (input.type == PhysicalOperatorType::PROJECTION) {
    const auto& outputs = input.Cast<duckdb::PhysicalProjection>().select_list;
    if (std::ranges::none_of(outputs, [](const auto& output) { return output->IsVolatile(); })) {
      NoteNeedlessRepeats(input.children[0]);
    }
  } else if (input.type == PhysicalOperatorType::TABLE_SCAN && input.types.size() == 1) {
    const auto& scan = input.Cast<duckdb::PhysicalTableScan>();
    if (ScanPlan* plan = PlanOf(scan); plan != nullptr && PositionOf(scan, 0)) plan->may_drop_repeats = true;
  }
}

void NoteAggregates(PhysicalOperator& operation, const duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& calls) {
  if (std::ranges::all_of(calls, IgnoresRepeats)) NoteNeedlessRepeats(operation.children[0]);
}

// It comes after the Replacer, since it needs to know which scans the joins above will narrow.
PhysicalOperator& WithMergeJoins(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                 PhysicalOperator& operation) {
  for (auto& child : operation.children) child = WithMergeJoins(context, planner, child);
  auto* join = dynamic_cast<NativeJoin*>(&operation);
  std::optional<KeyWindows> windows = join != nullptr ? MergeJoin::WindowsFor(context, *join) : std::nullopt;
  return windows ? planner.Make<MergeJoin>(*join, std::move(*windows)) : operation;
}

class Replacer {
 public:
  Replacer(duckdb::PhysicalPlanGenerator& planner, BoundsOfKeys bounds)
      : planner_(planner), bounds_(std::move(bounds)) {}

  PhysicalOperator& Replace(PhysicalOperator& operation) {
    // These run their children many times, and know DuckDB's joins by their type.
    if (operation.type == PhysicalOperatorType::RECURSIVE_CTE ||
        operation.type == PhysicalOperatorType::RECURSIVE_KEY_CTE) {
      return operation;
    }
    for (auto& child : operation.children) child = Replace(child);
    switch (operation.type) {
      case PhysicalOperatorType::HASH_JOIN:
        return ReplaceJoin(operation.Cast<duckdb::PhysicalHashJoin>());
      case PhysicalOperatorType::HASH_GROUP_BY:
        return ReplaceAggregate(operation.Cast<duckdb::PhysicalHashAggregate>());
      case PhysicalOperatorType::PROJECTION:
        return ReplaceProjection(operation.Cast<duckdb::PhysicalProjection>());
      case PhysicalOperatorType::FILTER:
        NoteFilter(operation.Cast<duckdb::PhysicalFilter>());
        return operation;
      case PhysicalOperatorType::TABLE_SCAN:
        NoteScan(operation.Cast<duckdb::PhysicalTableScan>());
        return operation;
      case PhysicalOperatorType::UNGROUPED_AGGREGATE:
        NoteAggregates(operation, operation.Cast<duckdb::PhysicalUngroupedAggregate>().aggregates);
        NoteTextProjection(operation);
        return operation;
      case PhysicalOperatorType::PERFECT_HASH_GROUP_BY:
        NoteAggregates(operation, operation.Cast<duckdb::PhysicalPerfectHashAggregate>().aggregates);
        NoteTextProjection(operation);
        return operation;
      default:
        return operation;
    }
  }

 private:
  void NoteScan(const duckdb::PhysicalTableScan& scan) {
    if (scan.dynamic_filters && PlanOf(scan) == nullptr) foreign_.insert(scan.dynamic_filters.get());
  }

  // Only DuckDB's own join can narrow the scans of files and of external tables.
  bool NarrowsForeignScan(const duckdb::PhysicalHashJoin& join) const {
    return join.filter_pushdown && std::ranges::any_of(join.filter_pushdown->probe_info, [this](const auto& target) {
             return foreign_.contains(target.dynamic_filters.get());
           });
  }

  PhysicalOperator& ReplaceJoin(duckdb::PhysicalHashJoin& join) {
    auto plan = NarrowsForeignScan(join) ? std::nullopt : JoinPlan::Of(join);
    if (!plan) return join;
    const bool needs_match = !plan->TracksProbeRows() || plan->type == JoinType::SEMI;
    auto& native = static_cast<NativeJoin&>(planner_.Make<NativeJoin>(join, std::move(*plan)));
    if (needs_match) PushKeysDown(native);
    return native;
  }

  // A mark join whose mark must be TRUE is a semi join.
  static void NoteFilter(duckdb::PhysicalFilter& filter) {
    auto* join = dynamic_cast<NativeJoin*>(&filter.children[0].get());
    if (join != nullptr && join->Plan().type == JoinType::MARK &&
        RequiresColumn(*filter.expression, join->types.size() - 1)) {
      PushKeysDown(*join);
    }
  }

  // DuckDB's aggregations of few groups never look at a whole dictionary either.
  static void NoteTextProjection(PhysicalOperator& aggregate) {
    if (dynamic_cast<TextProjection*>(&aggregate.children[0].get()) != nullptr) {
      NoteNativeConsumer(aggregate.children[0]);
    }
  }

  PhysicalOperator& ReplaceAggregate(duckdb::PhysicalHashAggregate& aggregate) {
    NoteAggregates(aggregate, aggregate.grouped_aggregate_data.aggregates);
    auto plan = GroupByPlan::Of(aggregate, bounds_);
    if (!plan) return aggregate;
    NoteNativeConsumer(aggregate.children[0]);
    return planner_.Make<NativeGroupBy>(aggregate, std::move(*plan));
  }

  PhysicalOperator& ReplaceProjection(duckdb::PhysicalProjection& projection) {
    return TextProjection::Suits(projection) ? planner_.Make<TextProjection>(projection) : projection;
  }

  duckdb::PhysicalPlanGenerator& planner_;
  BoundsOfKeys bounds_;
  std::set<const duckdb::DynamicTableFilterSet*> foreign_;
};

// Stands above a query, and gives its rows.
class NativeOperators final : public duckdb::LogicalExtensionOperator {
 public:
  explicit NativeOperators(duckdb::unique_ptr<LogicalOperator> query) {
    if (query->has_estimated_cardinality) SetEstimatedCardinality(query->estimated_cardinality);
    types = query->types;
    children.push_back(std::move(query));
  }

  duckdb::vector<duckdb::ColumnBinding> GetColumnBindings() override { return children[0]->GetColumnBindings(); }
  std::string GetName() const override { return "NATIVE"; }
  bool SupportSerialization() const override { return false; }
  PhysicalOperator& CreatePlan(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner) override {
    BoundsOfKeys bounds;
    CollectBounds(*children[0], bounds);
    PhysicalOperator& planned = planner.CreatePlan(*children[0]);
    return CalledByDuckDb([&]() -> PhysicalOperator& {
      return WithMergeJoins(context, planner, Replacer(planner, std::move(bounds)).Replace(planned));
    });
  }

 protected:
  void ResolveTypes() override { types = children[0]->types; }
};

bool JoinsOrGroups(const LogicalOperator& operation) {
  using enum LogicalOperatorType;
  constexpr std::array kTypes = {LOGICAL_COMPARISON_JOIN, LOGICAL_AGGREGATE_AND_GROUP_BY, LOGICAL_DISTINCT,
                                 LOGICAL_EXCEPT, LOGICAL_INTERSECT};
  return std::ranges::count(kTypes, operation.type) > 0 ||
         std::ranges::any_of(operation.children, [](const auto& child) { return JoinsOrGroups(*child); });
}

}  // namespace

void UseNativeOperators(duckdb::unique_ptr<LogicalOperator>& plan) {
  using enum LogicalOperatorType;
  // Callers look at the operator that says what a statement does, so that stays on top.
  constexpr std::array kStatements = {LOGICAL_EXPLAIN, LOGICAL_PREPARE, LOGICAL_EXECUTE,     LOGICAL_INSERT,
                                      LOGICAL_DELETE,  LOGICAL_UPDATE,  LOGICAL_MERGE_INTO,  LOGICAL_CREATE_TABLE,
                                      LOGICAL_EXPORT,  LOGICAL_SET,     LOGICAL_COPY_TO_FILE};
  if (std::ranges::count(kStatements, plan->type) > 0) {
    for (auto& child : plan->children) UseNativeOperators(child);
  } else if (JoinsOrGroups(*plan)) {
    plan = duckdb::make_uniq<NativeOperators>(std::move(plan));
  }
}

}  // namespace fulmar::sql
