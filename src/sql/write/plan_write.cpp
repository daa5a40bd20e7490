#include "sql/write/plan_write.h"

#include <duckdb/main/client_context.hpp>
#include <memory>

#include "sql/catalog/table_access.h"
#include "sql/errors.h"
#include "sql/write/accept_rows.h"
#include "sql/write/sort_rows.h"
#include "sql/write/write_tablets.h"
#include "sql/write/write_target.h"

namespace fulmar::sql {
namespace {

using duckdb::PhysicalOperator;
using duckdb::PhysicalPlanGenerator;

InputOrder OrderOf(duckdb::ClientContext& context, PhysicalOperator& rows) {
  if (!PhysicalPlanGenerator::PreserveInsertionOrder(context, rows)) return InputOrder::kAny;
  return PhysicalPlanGenerator::UseBatchIndex(context, rows) ? InputOrder::kBatches : InputOrder::kOneThread;
}

bool AssumesOrder(const duckdb::ClientContext& context) {
  duckdb::Value setting;
  return context.TryGetCurrentSetting(kAssumeOrderSetting, setting) && setting.GetValue<bool>();
}

template <typename Operator, typename... Arguments>
Operator& Above(PhysicalPlanGenerator& planner, PhysicalOperator& child, Arguments&&... arguments) {
  PhysicalOperator& parent = planner.Make<Operator>(child, std::forward<Arguments>(arguments)...);
  parent.children.push_back(child);
  return static_cast<Operator&>(parent);
}

struct TableOrder {
  bool is_partitioned = false;
  bool is_sorted = false;
};

PhysicalOperator& PlanWrite(duckdb::ClientContext& context, PhysicalPlanGenerator& planner, PhysicalOperator& rows,
                            const std::shared_ptr<WriteTarget>& target, TableOrder order, const AcceptRows* returning) {
  PhysicalOperator* ordered = &rows;
  if ((order.is_sorted || order.is_partitioned) && !AssumesOrder(context)) {
    ordered = &Above<SortRows>(planner, rows, target, order.is_sorted ? InputOrder::kAny : OrderOf(context, rows));
  }
  return Above<WriteTablets>(planner, *ordered, target, OrderOf(context, *ordered), returning);
}

}  // namespace

PhysicalOperator& PlanInsert(duckdb::ClientContext& context, PhysicalPlanGenerator& planner,
                             duckdb::LogicalInsert& insert, PhysicalOperator& rows) {
  if (insert.on_conflict_info.action_type != duckdb::OnConflictAction::THROW) {
    ThrowForDuckDb(Error(sqlstate::kUnsupported, "ON CONFLICT is not supported"));
  }
  const catalog::TableDefinition& table = DefinitionOf(insert.table);
  // COPY FROM leaves the columns that it doesn't name to be filled in here.
  PhysicalOperator& whole = insert.column_index_map.empty() ? rows : planner.ResolveDefaultsProjection(insert, rows);
  auto& accepted = Above<AcceptRows>(planner, whole, table, insert.return_chunk);
  return PlanWrite(context, planner, accepted, std::make_shared<WriteTarget>(insert.table),
                   {.is_partitioned = !table.partition_by.empty(), .is_sorted = !table.sorted_by.empty()},
                   insert.return_chunk ? &accepted : nullptr);
}

PhysicalOperator& PlanCreateTableAs(duckdb::ClientContext& context, PhysicalPlanGenerator& planner,
                                    duckdb::LogicalCreateTable& create, PhysicalOperator& rows) {
  const duckdb::CreateTableInfo& table = create.info->Base();
  const TableOrder order{.is_partitioned = !table.partition_keys.empty(), .is_sorted = !table.sort_keys.empty()};
  return PlanWrite(context, planner, rows, std::make_shared<WriteTarget>(std::move(create.info)), order, nullptr);
}

}  // namespace fulmar::sql
