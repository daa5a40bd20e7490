#include "sql/write/plan_write.h"

#include <duckdb/main/client_context.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <memory>

#include "sql/catalog/table_access.h"
#include "sql/write/accept_rows.h"
#include "sql/write/held_rows.h"
#include "sql/write/sort_rows.h"
#include "sql/write/write_rows.h"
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

// Whether the rows are a list, as from VALUES or a client's COPY, that is known to be short. Other plans find out as
// they run, but pay for a sort first.
bool IsShortList(const PhysicalOperator& rows, uint64_t limit) {
  using enum duckdb::PhysicalOperatorType;
  if (rows.type == PROJECTION) return IsShortList(rows.children[0], limit);
  return (rows.type == COLUMN_DATA_SCAN || rows.type == EXPRESSION_SCAN || rows.type == DUMMY_SCAN) &&
         rows.estimated_cardinality < limit;
}

bool AssumesOrder(const duckdb::ClientContext& context) {
  return context.registered_state->Get<duckdb::ClientContextState>(kAssumeOrderKey) != nullptr;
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
                            const std::shared_ptr<WriteTarget>& target, TableOrder order, uint64_t fewest_bulk_rows) {
  PhysicalOperator* ordered = &rows;
  if ((order.is_sorted || order.is_partitioned) && !AssumesOrder(context)) {
    ordered = &Above<SortRows>(planner, rows, target, order.is_sorted ? InputOrder::kAny : OrderOf(context, rows));
  }
  return Above<WriteTablets>(planner, *ordered, target, OrderOf(context, *ordered), fewest_bulk_rows);
}

}  // namespace

PhysicalOperator& PlanInsert(duckdb::ClientContext& context, PhysicalPlanGenerator& planner,
                             duckdb::LogicalInsert& insert, PhysicalOperator& rows) {
  const catalog::TableDefinition& table = DefinitionOf(insert.table);
  // COPY FROM leaves the columns that it doesn't name to be filled in here.
  PhysicalOperator& whole = insert.column_index_map.empty() ? rows : planner.ResolveDefaultsProjection(insert, rows);
  const auto target = std::make_shared<WriteTarget>(insert.table);
  if (!table.primary_key.empty() || insert.return_chunk || IsShortList(whole, FewestBulkRows(table))) {
    const bool has_order = PhysicalPlanGenerator::PreserveInsertionOrder(context, whole);
    return Above<WriteRows>(planner, whole, target, has_order ? InputOrder::kOneThread : InputOrder::kAny,
                            insert.return_chunk);
  }
  return PlanWrite(context, planner, Above<AcceptRows>(planner, whole, table), target,
                   {.is_partitioned = !table.partition_by.empty(), .is_sorted = !table.sorted_by.empty()},
                   FewestBulkRows(table));
}

PhysicalOperator& PlanCreateTableAs(duckdb::ClientContext& context, PhysicalPlanGenerator& planner,
                                    duckdb::LogicalCreateTable& create, PhysicalOperator& rows) {
  const duckdb::CreateTableInfo& table = create.info->Base();
  const TableOrder order{.is_partitioned = !table.partition_keys.empty(), .is_sorted = !table.sort_keys.empty()};
  // A new table commits through the catalog, so the log would save it nothing.
  return PlanWrite(context, planner, rows, std::make_shared<WriteTarget>(std::move(create.info)), order,
                   /*fewest_bulk_rows=*/0);
}

}  // namespace fulmar::sql
