#include "sql/virtual_tables/routing.h"

#include <deque>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/optimizer/cte_inlining.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/expression/list.hpp>

#include "sql/catalog/attach.h"
#include "sql/catalog/columns.h"
#include "sql/catalog/table_access.h"
#include "sql/errors.h"
#include "sql/scan/partition_conditions.h"
#include "sql/served/columns.h"
#include "sql/served/translator.h"
#include "sql/types.h"
#include "sql/virtual_tables/explain.h"
#include "sql/virtual_tables/placeholder.h"
#include "sql/virtual_tables/rewrite.h"

namespace fulmar::sql::virtual_tables {
namespace {

struct Explanation final : duckdb::ClientContextState {
  static Explanation& Of(duckdb::ClientContext& context) {
    return *context.registered_state->GetOrCreate<Explanation>("fulmar_virtual_tables");
  }

  std::vector<std::string> lines;
};

// As a scan does: from the values that are listed for a column, it finds those of a partition key such as a hash.
void AddPartitionConditions(duckdb::ClientContext& context, const catalog::TableDefinition& table,
                            std::vector<catalog::Condition>& conditions) {
  std::vector<ExpressionPointer> lists;
  for (const catalog::Condition& condition : conditions) {
    const auto keys = table.partition_by.empty() ? std::nullopt : condition.values.Points();
    if (!keys || keys->empty()) continue;
    const duckdb::LogicalType type = RestoreColumn(*table.FindColumn(condition.index)).Type();
    auto list = duckdb::make_uniq<duckdb::BoundOperatorExpression>(duckdb::ExpressionType::COMPARE_IN,
                                                                   duckdb::LogicalType::BOOLEAN);
    list->GetChildrenMutable().push_back(served::Reference(table.PositionOf(condition.index), type));
    for (const format::Key& key : *keys) {
      list->GetChildrenMutable().push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(FromKey(key, type)));
    }
    lists.push_back(std::move(list));
  }
  const duckdb::QualifiedName name(kDatabaseName, duckdb::Identifier(table.schema), duckdb::Identifier(table.name));
  std::ranges::move(PartitionConditions(context, StoredTableNamed(context, name), lists),
                    std::back_inserter(conditions));
}

Route ChooseNow(duckdb::ClientContext& context, const table::Transaction& transaction, const Router& router,
                std::span<const ExpressionPointer> operands) {
  std::deque<format::Column> values;
  std::vector<const format::Column*> pointers;
  for (const ExpressionPointer& operand : operands) {
    pointers.push_back(&values.emplace_back(EmptyColumn(operand->GetReturnType())));
    served::AppendValue(values.back(),
                        duckdb::ExpressionExecutor::EvaluateScalar(context, *operand, /*allow_unfoldable=*/true));
  }
  return router.Choose({.snapshot = *transaction.Current(),
                        .committed = transaction.Base(),
                        .operands = pointers,
                        .charge = [&](uint64_t /*rows*/) { context.InterruptCheck(); },
                        .add_partitions = std::bind_front(AddPartitionConditions, std::ref(context)),
                        .wants_rows_to_read = true});
}

void BeforeOptimizing(duckdb::OptimizerExtensionInput& input, OperatorPointer& plan) {
  duckdb::ClientContext& context = input.context;
  std::vector<std::string>* lines =
      plan->type == duckdb::LogicalOperatorType::LOGICAL_EXPLAIN ? &Explanation::Of(context).lines : nullptr;
  if (lines != nullptr) lines->clear();
  if (!MentionsVirtualTable(*plan)) return;
  const duckdb::Identifier database(kDatabaseName);
  const table::Transaction& transaction = TransactionOf(context, duckdb::Catalog::GetCatalog(context, database));
  const auto choose = [&](const std::shared_ptr<const Router>& router, std::span<const ExpressionPointer> operands) {
    Route route = ChooseNow(context, transaction, *router, operands);
    if (lines != nullptr) Explain(*router, route, *lines);
    return route;
  };
  CalledByDuckDb([&] { RoutePlan(input.optimizer, *transaction.Current(), choose, plan); });
}

}  // namespace

void RegisterRouting(duckdb::DatabaseInstance& database) {
  RegisterPlaceholder(database);
  duckdb::OptimizerExtension::Register(database.config, {.pre_optimize_function = BeforeOptimizing});
}

void RoutePlan(duckdb::Optimizer& optimizer, const catalog::Snapshot& snapshot, const Chooser& choose,
               OperatorPointer& plan) {
  if (!MentionsVirtualTable(*plan)) return;
  duckdb::ClientContext& context = optimizer.GetContext();
  // So that the rows of a WITH query can be followed to where they are used.
  plan = duckdb::CTEInlining(optimizer).Optimize(std::move(plan));
  while (std::optional<Mention> mention = FindMention(context, plan)) {
    const auto router = std::make_shared<const Router>(*context.db, snapshot, mention->demand);
    const Route route = choose(router, mention->operands);
    Rewrite(optimizer.binder, snapshot, *router, route, std::move(*mention), plan);
  }
}

std::vector<std::string> TakeExplanation(duckdb::ClientContext& context) {
  return std::exchange(Explanation::Of(context).lines, {});
}

}  // namespace fulmar::sql::virtual_tables
