#include "sql/catalog/fill_column.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/execution/physical_operator.hpp>

#include "sql/catalog/columns.h"
#include "sql/catalog/database_transaction.h"
#include "sql/catalog/table_entry.h"
#include "sql/errors.h"

namespace fulmar::sql {
namespace {

// Replaces a table's last column by one that no tablet stores, whose backfill is the value.
class FillColumn final : public duckdb::PhysicalOperator {
 public:
  FillColumn(duckdb::PhysicalPlan& plan, TableEntry& table, duckdb::unique_ptr<duckdb::Expression> value)
      : PhysicalOperator(plan, duckdb::PhysicalOperatorType::EXTENSION, {duckdb::LogicalType::BIGINT}, 1),
        table_(table),
        value_(std::move(value)) {}

  std::string GetName() const override { return "FILL_COLUMN"; }
  bool IsSource() const override { return true; }

  duckdb::SourceResultType GetDataInternal(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                                           duckdb::OperatorSourceInput& /*input*/) const override {
    CalledByDuckDb([&] {
      catalog::TableDefinition table = table_.Definition();
      const catalog::ColumnDefinition old = std::move(table.columns.back());
      table.columns.pop_back();
      AppendColumn(table, RestoreColumn(old), duckdb::ExpressionExecutor::EvaluateScalar(context.client, *value_));
      DatabaseTransaction::Of(context.client, table_.catalog).Changes().AlterTable(std::move(table));
    });
    chunk.data[0].Append(duckdb::Value::BIGINT(static_cast<int64_t>(table_.Snapshot()->Rows())));
    chunk.CheckCardinality(1);
    return duckdb::SourceResultType::FINISHED;
  }

 private:
  TableEntry& table_;
  duckdb::unique_ptr<duckdb::Expression> value_;
};

}  // namespace

bool TryBindFillColumn(duckdb::ClientContext& context, const duckdb::LogicalProjection& rows,
                       duckdb::LogicalUpdate& update) {
  // The update of a MERGE has no child.
  const bool reads_all_rows =
      !rows.children.empty() && rows.children.front()->type == duckdb::LogicalOperatorType::LOGICAL_GET;
  if (!reads_all_rows || update.columns.size() != 1 || update.return_chunk || !rows.expressions.front()->IsFoldable()) {
    return false;
  }
  // The column gets a new id, so nothing may have come to refer to it, as a sort key, an index or a rollup can.
  const catalog::TableDefinition& table = update.table.Cast<TableEntry>().Definition();
  if (&table != DatabaseTransaction::Of(context, update.table.catalog).with_added_column.get() ||
      update.columns.front().index != table.columns.size() - 1) {
    return false;
  }
  // The rows are never read, so the plan takes the value from here.
  update.expressions.front() = rows.expressions.front()->Copy();
  update.update_is_del_and_insert = false;
  return true;
}

duckdb::PhysicalOperator& PlanFillColumn(duckdb::PhysicalPlanGenerator& planner, duckdb::LogicalUpdate& update) {
  return planner.Make<FillColumn>(update.table.Cast<TableEntry>(), std::move(update.expressions.front()));
}

}  // namespace fulmar::sql
