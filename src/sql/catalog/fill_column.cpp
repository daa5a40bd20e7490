#include "sql/catalog/fill_column.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/execution/physical_operator.hpp>

#include "sql/catalog/columns.h"
#include "sql/catalog/database_transaction.h"
#include "sql/catalog/table_entry.h"
#include "sql/catalog/unsupported.h"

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
      table.columns.back().not_null = old.not_null;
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

void RequireOneValue(const duckdb::Expression& value) {
  if (value.IsFoldable()) return;
  ThrowUnsupported(
      "giving each row its own value in a new column; for new rows only, add the column and then SET DEFAULT");
}

void BindFillColumn(duckdb::ClientContext& context, const duckdb::LogicalProjection& rows,
                    duckdb::LogicalUpdate& update) {
  const catalog::TableDefinition& table = update.table.Cast<TableEntry>().Definition();
  const bool sets_one_whole_column = rows.children.front()->type == duckdb::LogicalOperatorType::LOGICAL_GET &&
                                     update.columns.size() == 1 && !update.return_chunk;
  if (!sets_one_whole_column || DatabaseTransaction::Of(context, update.table.catalog).last_added_column !=
                                    std::pair(table.id, table.columns[update.columns.front().index].id)) {
    ThrowUnsupported("UPDATE");
  }
  RequireOneValue(*rows.expressions.front());
  // The rows are never read, so the plan takes the value from here.
  update.expressions.front() = rows.expressions.front()->Copy();
}

duckdb::PhysicalOperator& PlanFillColumn(duckdb::PhysicalPlanGenerator& planner, duckdb::LogicalUpdate& update) {
  return planner.Make<FillColumn>(update.table.Cast<TableEntry>(), std::move(update.expressions.front()));
}

}  // namespace fulmar::sql
