#include "sql/distributed/planner.h"

#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_materialized_cte.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>

#include "sql/distributed/scans.h"

namespace fulmar::sql::distributed {
namespace {

using enum duckdb::LogicalOperatorType;

// Those by which every one of the operator's windows is partitioned.
Expressions CommonPartitions(const duckdb::LogicalOperator& windows) {
  const auto partitions = [](const ExpressionPointer& window) -> const Expressions& {
    return window->Cast<duckdb::BoundWindowExpression>().Partitions();
  };
  Expressions common = rollups::CopyAll(partitions(windows.expressions.front()));
  for (const ExpressionPointer& window : windows.expressions) {
    std::erase_if(common, [&](const ExpressionPointer& key) {
      return std::ranges::none_of(partitions(window),
                                  [&](const ExpressionPointer& other) { return other->Equals(*key); });
    });
  }
  return common;
}

class Planner {
 public:
  explicit Planner(Stages& stages) : stages_(stages) {}

  Relation Plan(OperatorPointer operation) {
    if (operation->type == LOGICAL_MATERIALIZED_CTE) return PlanWith(*operation);
    std::vector<Relation> inputs;
    for (OperatorPointer& child : operation->children) inputs.push_back(Plan(std::move(child)));
    operation->children.clear();
    renames_.VisitOperatorBindings(*operation);
    switch (operation->type) {
      case LOGICAL_GET:
        return PlanScan(std::move(operation));
      case LOGICAL_CTE_REF:
        return PlanReference(operation->Cast<duckdb::LogicalCTERef>());
      case LOGICAL_UNION:
      case LOGICAL_EXCEPT:
      case LOGICAL_INTERSECT:
        return PlanSetOperation(std::move(operation), std::move(inputs));
      default:
        if (inputs.empty()) return {.plan = std::move(operation)};
        if (inputs.size() == 1) return PlanOver(std::move(operation), std::move(inputs[0]));
        return PlanJoin(stages_, std::move(operation), std::move(inputs[0]), std::move(inputs[1]));
    }
  }

 private:
  Relation PlanOver(OperatorPointer operation, Relation input) {
    switch (operation->type) {
      case LOGICAL_AGGREGATE_AND_GROUP_BY:
        return PlanAggregate(stages_, std::move(operation), std::move(input), renames_);
      case LOGICAL_ORDER_BY:
        return PlanSort(stages_, std::move(operation), std::move(input));
      case LOGICAL_TOP_N:
        return PlanTopN(stages_, std::move(operation), std::move(input));
      case LOGICAL_LIMIT:
        return PlanLimit(stages_, std::move(operation), std::move(input));
      case LOGICAL_DISTINCT:
        return PlanDistinct(std::move(operation), std::move(input));
      case LOGICAL_WINDOW:
        input = stages_.Colocate(std::move(input), CommonPartitions(*operation));
        input.is_repeatable = false;
        input.notes.emplace_back("window");
        break;
      case LOGICAL_FILTER:
        input.is_filtered = true;
        break;
      case LOGICAL_PROJECTION:
        input.distribution = input.distribution.Through(operation->expressions, operation->GetTableIndex().front());
        break;
      default:
        break;
    }
    input.PutUnder(std::move(operation));
    return input;
  }

  // Any server that needs a small table reads all of it.
  Relation PlanScan(OperatorPointer operation) {
    auto& get = operation->Cast<duckdb::LogicalGet>();
    const catalog::TableSnapshot& table = TableOf(get);
    // DuckDB also derives filters from the ranges of a join's keys. They seldom remove much, and it expects nothing of
    // them.
    const bool is_cut = !get.has_estimated_cardinality || get.estimated_cardinality < table.Rows();
    Relation scan{.plan = std::move(operation),
                  .is_filtered = get.table_filters.HasFilters() && is_cut,
                  .notes = {"scan " + table.Definition().name}};
    if (stages_.ServerCount() == 1 || table.Rows() < stages_.Options().shard_rows) return scan;
    scan.is_spread = true;
    scan.distribution = Distribution::OfScan(stages_.Context(), get, cluster::Placement(stages_.Servers()));
    scan.scans.push_back({&get});
    return scan;
  }

  Relation PlanWith(duckdb::LogicalOperator& with) {
    const duckdb::TableIndex index = with.Cast<duckdb::LogicalMaterializedCTE>().table_index;
    named_[index] = stages_.Run(Plan(std::move(with.children[0])));
    Relation body = Plan(std::move(with.children[1]));
    named_.erase(index);
    return body;
  }

  Relation PlanReference(const duckdb::LogicalCTERef& reference) {
    Relation relation = stages_.Reread(named_.at(reference.cte_index));
    Expressions columns = ColumnsOf(*relation.plan);
    columns.resize(reference.chunk_types.size());
    relation.Project(reference.table_index, std::move(columns));
    return relation;
  }

  Relation PlanDistinct(OperatorPointer operation, Relation input) {
    const auto& distinct = operation->Cast<duckdb::LogicalDistinct>();
    if (!input.is_ordered && !input.KeepTogether(distinct.distinct_targets)) {
      auto partial = duckdb::make_uniq<duckdb::LogicalDistinct>(rollups::CopyAll(distinct.distinct_targets),
                                                                distinct.distinct_type);
      if (distinct.order_by) partial->order_by = distinct.order_by->Copy();
      input.PutUnder(std::move(partial));
      input.notes.emplace_back("partial distinct");
    }
    input = stages_.Colocate(std::move(input), distinct.distinct_targets);
    input.PutUnder(std::move(operation));
    input.is_repeatable = false;
    input.notes.emplace_back("distinct");
    return input;
  }

  Relation PlanSetOperation(OperatorPointer operation, std::vector<Relation> inputs) {
    const bool only_appends =
        operation->type == LOGICAL_UNION && operation->Cast<duckdb::LogicalSetOperation>().setop_all;
    const bool is_ordered = std::ranges::any_of(inputs, &Relation::is_ordered);
    if (std::ranges::any_of(inputs, &Relation::is_spread)) {
      if (is_ordered || (!only_appends && !std::ranges::all_of(operation->types, IsHashable))) {
        for (Relation& input : inputs) input = stages_.Gather(std::move(input));
      } else if (!only_appends) {
        ShuffleWholeRows(inputs);
      } else {
        for (Relation& input : inputs) {
          if (!input.is_spread) input = Relation::PiecesOf(stages_.Run(std::move(input)));
        }
      }
    }
    Relation result{.plan = std::move(operation), .is_ordered = is_ordered, .is_repeatable = only_appends};
    for (Relation& input : inputs) result.Adopt(std::move(input));
    result.notes.push_back(duckdb::StringUtil::Lower(duckdb::LogicalOperatorToString(result.plan->type)));
    return result;
  }

  void ShuffleWholeRows(std::vector<Relation>& inputs) {
    std::vector<std::shared_ptr<Output>> outputs;
    uint64_t rows = 0;
    for (Relation& input : inputs) {
      const Expressions columns = ColumnsOf(*input.plan);
      rows += outputs.emplace_back(stages_.RunByHash(std::move(input), columns))->rows;
    }
    inputs.clear();
    for (const auto& output : outputs) inputs.push_back(Relation::ShardsOf(output, stages_.ShardsFor(rows), {}));
  }

  Stages& stages_;
  duckdb::ColumnBindingReplacer renames_;
  // The WITH queries that are in scope.
  std::map<duckdb::TableIndex, std::shared_ptr<const Output>> named_;
};

}  // namespace

bool CanBeStaged(duckdb::LogicalOperatorType type) {
  constexpr std::array kTypes = {LOGICAL_GET,        LOGICAL_CHUNK_GET,       LOGICAL_EXPRESSION_GET,
                                 LOGICAL_DUMMY_SCAN, LOGICAL_EMPTY_RESULT,    LOGICAL_PROJECTION,
                                 LOGICAL_FILTER,     LOGICAL_UNNEST,          LOGICAL_AGGREGATE_AND_GROUP_BY,
                                 LOGICAL_DISTINCT,   LOGICAL_WINDOW,          LOGICAL_ORDER_BY,
                                 LOGICAL_TOP_N,      LOGICAL_LIMIT,           LOGICAL_COMPARISON_JOIN,
                                 LOGICAL_ANY_JOIN,   LOGICAL_CROSS_PRODUCT,   LOGICAL_ASOF_JOIN,
                                 LOGICAL_UNION,      LOGICAL_EXCEPT,          LOGICAL_INTERSECT,
                                 LOGICAL_CTE_REF,    LOGICAL_MATERIALIZED_CTE};
  return std::ranges::count(kTypes, type) > 0;
}

std::shared_ptr<Output> RunInStages(Stages& stages, OperatorPointer plan) {
  return stages.Run(Planner(stages).Plan(std::move(plan)));
}

}  // namespace fulmar::sql::distributed
