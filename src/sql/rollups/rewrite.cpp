#include "sql/rollups/rewrite.h"

#include <algorithm>
#include <duckdb/optimizer/column_binding_replacer.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>

#include "sql/catalog/database_transaction.h"
#include "sql/rollups/measures.h"
#include "sql/scan/scan_plan.h"

namespace fulmar::sql::rollups {
namespace {

using duckdb::ColumnBinding;
using duckdb::LogicalOperatorType;
using table::Portion;

// The partial results of all portions of the table.
OperatorPointer PlanPortions(duckdb::Binder& binder, const ScanPlan& original, Candidate& chosen, bool is_cached) {
  duckdb::TableCatalogEntry& entry = original.table;
  DatabaseTransaction& transaction = DatabaseTransaction::Of(binder.context, entry.catalog);
  const auto table = std::make_shared<const catalog::TableSnapshot>(original.program.Table());
  duckdb::vector<OperatorPointer> portions;
  const auto add = [&](Portion portion, uint64_t row_count, std::string label, Grouping grouping) {
    RollupScan scan{&entry,
                    chosen.parts->Select(portion, table),
                    row_count,
                    chosen.rollup,
                    table->Definition().id,
                    portion,
                    std::move(label)};
    if (portion == Portion::kGroups) {
      scan.entry = &transaction.EntryOf(entry.schema, scan.rows).Cast<duckdb::TableCatalogEntry>();
    }
    portions.push_back(PlanGrouping(binder, std::move(scan), std::move(grouping)));
  };

  Match& match = chosen.match;
  const size_t columns = match.of_rows.keys.size() + match.of_rows.calls.size();
  add(Portion::kGroups, chosen.coverage.groups, "rollup " + chosen.name, std::move(match.of_groups));
  if (match.cut_buckets) {
    Grouping cut{CopyAll(match.of_rows.filters), CopyAll(match.of_rows.keys), CopyAll(match.of_rows.calls)};
    cut.filters.push_back(std::move(match.cut_buckets));
    add(Portion::kCovered, chosen.coverage.groups, "the buckets that a bound cuts", std::move(cut));
  }
  if (const uint64_t others = table->Rows() - chosen.coverage.rows; others > 0 || is_cached) {
    add(Portion::kUncovered, others, "the rows that the rollup lacks", std::move(match.of_rows));
  }
  if (portions.size() == 1) return std::move(portions.front());
  return duckdb::make_uniq<duckdb::LogicalSetOperation>(binder.GenerateTableIndex(), columns, std::move(portions),
                                                        LogicalOperatorType::LOGICAL_UNION, /*setop_all=*/true);
}

void BindToPortions(Match& match, const duckdb::vector<ColumnBinding>& bindings, size_t keys) {
  const auto bind = [&](Expressions& expressions) {
    for (const ExpressionPointer& expression : expressions) {
      Rebind(Source::kKey, *expression, [&](size_t key) { return bindings[key]; });
      Rebind(Source::kPartial, *expression, [&](size_t partial) { return bindings[keys + partial]; });
    }
  };
  bind(match.groups);
  bind(match.calls);
  std::ranges::for_each(match.kept, bind);
}

// The projections have been written out, and the filters have lost the conjuncts that read only the table.
void ReplacePath(const Path& path, OperatorPointer portions, std::vector<Expressions> kept) {
  *path.back() = std::move(portions);
  for (size_t step = kept.size(); step-- > 0;) {
    OperatorPointer& operation = *path[step];
    if (operation->children.size() == 2) {
      auto next = kept[step].begin();
      duckdb::LogicalOperatorVisitor::EnumerateExpressions(
          *operation, [&](ExpressionPointer* expression) { *expression = std::move(*next++); });
    } else if (kept[step].empty()) {
      OperatorPointer child = std::move(operation->children[0]);
      operation = std::move(child);
    } else {
      operation->expressions = std::move(kept[step]);
    }
  }
}

// The columns that the aggregate had, from those that it has now.
Expressions FormerColumns(duckdb::ClientContext& context, duckdb::LogicalAggregate& aggregate,
                          const AggregateQuery& query, const Match& match) {
  aggregate.ResolveOperatorTypes();
  const duckdb::vector<ColumnBinding> bindings = aggregate.GetColumnBindings();
  size_t next = 0;
  const auto take = [&](size_t count, Expressions& out) {
    for (const size_t end = next + count; next < end; ++next) {
      out.push_back(duckdb::make_uniq<duckdb::BoundColumnRefExpression>(aggregate.types[next], bindings[next]));
    }
  };
  Expressions columns;
  take(query.groups.size(), columns);
  for (size_t call = 0; call < query.calls.size(); ++call) {
    const auto [count, is_merged] = match.shares[call];
    Expressions values;
    take(count, values);
    columns.push_back(is_merged ? ResultOf(context, query.calls[call]->Cast<Call>(), std::move(values))
                                : std::move(values.front()));
  }
  take(bindings.size() - next, columns);
  return columns;
}

}  // namespace

void Rewrite(duckdb::Binder& binder, OperatorPointer& root, OperatorPointer& aggregate, const Path& path,
             const AggregateQuery& query, Candidate chosen, bool is_cached) {
  auto& merging = aggregate->Cast<duckdb::LogicalAggregate>();
  const duckdb::vector<ColumnBinding> former_bindings = merging.GetColumnBindings();
  Match& match = chosen.match;
  const size_t keys = match.of_rows.keys.size();
  OperatorPointer portions = PlanPortions(binder, ScanAtEnd(path), chosen, is_cached);
  BindToPortions(match, portions->GetColumnBindings(), keys);
  ReplacePath(path, std::move(portions), std::move(match.kept));
  merging.groups = std::move(match.groups);
  merging.expressions = std::move(match.calls);

  auto results = duckdb::make_uniq<duckdb::LogicalProjection>(binder.GenerateTableIndex(),
                                                              FormerColumns(binder.context, merging, query, match));
  results->AddChild(std::move(aggregate));
  aggregate = std::move(results);
  duckdb::ColumnBindingReplacer replacer;
  replacer.AddReplacements(former_bindings, aggregate->GetColumnBindings());
  replacer.stop_operator = aggregate.get();
  replacer.VisitOperator(*root);
}

}  // namespace fulmar::sql::rollups
