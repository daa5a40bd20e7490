#include "sql/rollups/routing.h"

#include <algorithm>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/main/config.hpp>
#include <duckdb/optimizer/aggregate_function_rewriter.hpp>
#include <duckdb/optimizer/cte_inlining.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/optimizer/remove_unused_columns.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>

#include "sql/errors.h"
#include "sql/rollups/merge_functions.h"
#include "sql/rollups/rewrite.h"
#include "sql/scan/scan_plan.h"

namespace fulmar::sql::rollups {
namespace {

using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

constexpr const char* kSetting = "rollups";

struct Notes final : duckdb::ClientContextState {
  static Notes& Of(duckdb::ClientContext& context) {
    return *context.registered_state->GetOrCreate<Notes>("fulmar_rollup_notes");
  }

  std::vector<std::string> lines;
};

bool AnyOperator(LogicalOperator& operation, const std::function<bool(LogicalOperator&)>& test) {
  return test(operation) ||
         std::ranges::any_of(operation.children, [&](const auto& child) { return AnyOperator(*child, test); });
}

bool IsAggregate(const LogicalOperator& operation) {
  return operation.type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY;
}

// SELECT DISTINCT, without ON.
bool IsDistinctRows(const LogicalOperator& operation) {
  return operation.type == LogicalOperatorType::LOGICAL_DISTINCT &&
         operation.Cast<duckdb::LogicalDistinct>().distinct_type == duckdb::DistinctType::DISTINCT &&
         operation.children[0]->type == LogicalOperatorType::LOGICAL_PROJECTION;
}

bool MayBeRouted(duckdb::ClientContext& context, LogicalOperator& plan) {
  const auto has_rollups = [](LogicalOperator& operation) {
    const ScanPlan* scan = ScanPlan::Of(operation);
    return scan != nullptr && !scan->rollup && !scan->program.Table().Definition().rollups.empty();
  };
  const auto groups = [](const LogicalOperator& operation) {
    return IsAggregate(operation) || IsDistinctRows(operation);
  };
  duckdb::Value enabled;
  return AnyOperator(plan, has_rollups) && AnyOperator(plan, groups) &&
         context.TryGetCurrentSetting(kSetting, enabled) && enabled == duckdb::Value::BOOLEAN(true);
}

class Router {
 public:
  Router(duckdb::Binder& binder, OperatorPointer& root, ChoiceOptions options)
      : binder_(binder), root_(root), options_(std::move(options)) {}

  std::vector<std::shared_ptr<Rollup>> Run() && {
    Visit(root_);
    return std::move(used_);
  }

 private:
  void Visit(OperatorPointer& operation) {
    for (OperatorPointer& child : operation->children) Visit(child);
    if (IsAggregate(*operation)) {
      TryAggregate(operation);
    } else if (IsDistinctRows(*operation)) {
      TryDistinct(*operation->children[0]);
    }
  }

  bool TryAggregate(OperatorPointer& operation) {
    auto& aggregate = operation->Cast<duckdb::LogicalAggregate>();
    return std::ranges::any_of(PathsToRollups(aggregate), [&](const Path& path) { return TryPath(operation, path); });
  }

  bool TryPath(OperatorPointer& operation, const Path& path) {
    const catalog::TableSnapshot& table = ScanAtEnd(path).program.Table();
    AggregateQuery query;
    try {
      query = AggregateQuery::Of(binder_.context, operation->Cast<duckdb::LogicalAggregate>(), path);
      // DuckDB binds such a statement again, with its values, before it runs it.
      const auto is_open = [](const ExpressionPointer& filter) { return filter->HasParameter(); };
      if (!options_.is_cached && std::ranges::any_of(query.filters, is_open)) return false;
    } catch (const Mismatch& mismatch) {
      if (options_.notes == nullptr) return false;
      for (const auto& rollup : table.Definition().rollups) options_.notes->push_back(NotUsed(rollup, mismatch.what()));
      return false;
    }
    std::optional<Candidate> chosen = Choose(binder_.context, query, table, options_);
    if (!chosen) return false;
    used_.push_back(chosen->rollup);
    Rewrite(binder_, root_, operation, path, query, std::move(*chosen), options_.is_cached);
    return true;
  }

  // Grouping the rows by all that is selected changes nothing above, and is undone unless a rollup can do it.
  void TryDistinct(LogicalOperator& projection) {
    const duckdb::TableIndex key_index = binder_.GenerateTableIndex();
    auto aggregate =
        duckdb::make_uniq<duckdb::LogicalAggregate>(key_index, binder_.GenerateTableIndex(), Expressions());
    aggregate->groups = std::exchange(projection.expressions, {});
    aggregate->grouping_sets.emplace_back();
    for (const ExpressionPointer& key : aggregate->groups) {
      const duckdb::ProjectionIndex index(projection.expressions.size());
      aggregate->grouping_sets.front().insert(index);
      projection.expressions.push_back(duckdb::make_uniq<duckdb::BoundColumnRefExpression>(
          key->GetAlias(), key->GetReturnType(), duckdb::ColumnBinding(key_index, index)));
    }
    aggregate->AddChild(std::move(projection.children[0]));
    projection.children[0] = std::move(aggregate);
    if (TryAggregate(projection.children[0])) return;
    const OperatorPointer unused = std::move(projection.children[0]);
    projection.expressions = std::move(unused->Cast<duckdb::LogicalAggregate>().groups);
    projection.children[0] = std::move(unused->children[0]);
  }

  duckdb::Binder& binder_;
  OperatorPointer& root_;
  const ChoiceOptions options_;
  std::vector<std::shared_ptr<Rollup>> used_;
};

void RoutePlan(duckdb::OptimizerExtensionInput& input, OperatorPointer& plan) {
  const bool is_explained = plan->type == LogicalOperatorType::LOGICAL_EXPLAIN;
  std::vector<std::string>* notes = is_explained ? &Notes::Of(input.context).lines : nullptr;
  if (is_explained) notes->clear();
  if (!MayBeRouted(input.context, *plan)) return;
  // DuckDB is about to run both passes. The first brings aggregates and tables together, and the second decides how a
  // mean is rounded.
  plan = duckdb::CTEInlining(input.optimizer).Optimize(std::move(plan));
  duckdb::AggregateFunctionRewriter(input.optimizer).Optimize(plan);
  CalledByDuckDb([&] {
    for (const auto& rollup : Router(input.optimizer.binder, plan, {.notes = notes}).Run()) {
      if (!is_explained) rollup->CountUse();
    }
  });
}

}  // namespace

void RegisterRouting(duckdb::DatabaseInstance& database) {
  RegisterMergeFunctions(database);
  duckdb::DBConfig& config = duckdb::DBConfig::GetConfig(database);
  config.AddExtensionOption(kSetting, "Whether queries read materialized views in place of their tables",
                            duckdb::LogicalType::BOOLEAN, duckdb::Value::BOOLEAN(true));
  duckdb::OptimizerExtension::Register(config, {.pre_optimize_function = RoutePlan});
}

std::vector<std::shared_ptr<Rollup>> RouteCachedPlan(duckdb::Binder& binder, OperatorPointer& plan,
                                                     const ParameterPinner& pin) {
  if (!MayBeRouted(binder.context, *plan)) return {};
  std::vector<std::shared_ptr<Rollup>> used = Router(binder, plan, {.is_cached = true, .pin = pin}).Run();
  if (used.empty()) return used;
  // A query that names a view seldom wants all of its measures, and an unused sketch would keep it from being served.
  duckdb::Optimizer optimizer(binder, binder.context);
  duckdb::RemoveUnusedColumns(optimizer).VisitOperator(plan);
  return used;
}

std::vector<std::string> TakeRoutingNotes(duckdb::ClientContext& context) {
  return std::exchange(Notes::Of(context).lines, {});
}

}  // namespace fulmar::sql::rollups
