#include "sql/rollups/tablet_grouper.h"

#include <duckdb/parser/statement/logical_plan_statement.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "sql/catalog/database_transaction.h"
#include "sql/catalog/steady_expressions.h"
#include "sql/catalog/table_access.h"
#include "sql/errors.h"
#include "sql/rollups/measures.h"
#include "sql/types.h"
#include "table/row_order.h"

namespace fulmar::sql::rollups {
namespace {

void Sort(std::vector<format::Column>& columns, std::span<const uint32_t> sorted_by) {
  std::vector<const format::Column*> keys;
  for (const uint32_t key : sorted_by) keys.push_back(&columns[key]);
  const std::vector<uint32_t> order = table::OrderRows(keys, columns.front().Rows(), [] {});
  for (format::Column& column : columns) {
    const format::Column unsorted = std::exchange(column, column.EmptyCopy());
    column.Append(unsorted, order);
  }
}

}  // namespace

TabletGrouper::TabletGrouper(duckdb::DatabaseInstance& database, const Shape& shape, const table::RollupParts& parts,
                             catalog::TableId table, size_t most_bytes)
    : shape_(shape), parts_(parts), most_bytes_(most_bytes), connection_(database) {
  FixTimeZone(*connection_.context, shape.dialect.time_zone);
  connection_.BeginTransaction();
  table_ = TransactionOf(*connection_.context).Current()->FindTable(table);
}

std::vector<format::Column> TabletGrouper::Group(catalog::TabletPosition tablet) {
  const auto is_wanted = [tablet](catalog::TabletPosition each) { return each == tablet; };
  return Compute({.rows = std::make_shared<const catalog::TableSnapshot>(table_->Only(is_wanted)),
                  .row_count = table_->TabletRows(tablet)},
                 {CopyAll(shape_.filters), CopyAll(shape_.keys), CopyAll(shape_.measures)});
}

std::vector<format::Column> TabletGrouper::Merge(std::span<const table::RollupParts::Part> sources) {
  const auto is_wanted = [&parts = parts_, sources](catalog::TabletPosition each) {
    return std::ranges::binary_search(sources, parts.Groups().Origin(each).tablet, {},
                                      [](const auto& part) { return part->record.id; });
  };
  RollupScan scan{.rows = std::make_shared<const catalog::TableSnapshot>(parts_.Groups().Only(is_wanted)),
                  .portion = table::Portion::kGroups};
  for (const auto& source : sources) scan.row_count += source->record.summary.rows;
  Grouping grouping;
  size_t column = 0;
  for (; column < shape_.keys.size(); ++column) grouping.keys.push_back(shape_.Column(column));
  for (const ExpressionPointer& measure : shape_.measures) {
    grouping.calls.push_back(rollups::Merge(*connection_.context, measure->Cast<Call>(), shape_.Column(column++)));
  }
  return Compute(std::move(scan), std::move(grouping));
}

std::vector<format::Column> TabletGrouper::Compute(RollupScan scan, Grouping grouping) {
  std::vector<format::Column> columns = Run(Plan(std::move(scan), std::move(grouping)));
  if (columns.front().Rows() > 0) Sort(columns, shape_.sorted_by);
  return columns;
}

OperatorPointer TabletGrouper::Plan(RollupScan scan, Grouping grouping) {
  duckdb::ClientContext& context = *connection_.context;
  DatabaseTransaction& transaction = DatabaseTransaction::Of(context, DatabaseOf(context));
  auto& schema = transaction.EntryOf(transaction.Changes().Current()->FindSchema(table_->Definition().schema));
  scan.entry = &transaction.EntryOf(schema, scan.rows).Cast<duckdb::TableCatalogEntry>();
  const auto binder = duckdb::Binder::CreateBinder(context);
  OperatorPointer groups = PlanGrouping(*binder, std::move(scan), std::move(grouping));
  groups->ResolveOperatorTypes();

  Expressions stored;
  for (const duckdb::ColumnBinding binding : groups->GetColumnBindings()) {
    ExpressionPointer column =
        duckdb::make_uniq<duckdb::BoundColumnRefExpression>(groups->types[stored.size()], binding);
    // A sketch is held as its stored type is, and a sum is narrowed.
    const duckdb::LogicalType type =
        column->GetReturnType().IsNested() ? column->GetReturnType() : shape_.types[stored.size()];
    stored.push_back(duckdb::BoundCastExpression::AddCastToType(context, std::move(column), type));
  }
  auto plan = duckdb::make_uniq<duckdb::LogicalProjection>(binder->GenerateTableIndex(), std::move(stored));
  plan->AddChild(std::move(groups));
  plan->ResolveOperatorTypes();
  return plan;
}

std::vector<format::Column> TabletGrouper::Run(OperatorPointer plan) {
  const auto result =
      connection_.Query(duckdb::make_uniq_base<duckdb::SQLStatement, duckdb::LogicalPlanStatement>(std::move(plan)));
  if (result->HasError()) throw FromDuckDb(result->GetErrorObject());
  std::vector<format::Column> columns;
  columns.reserve(shape_.types.size());
  for (const duckdb::LogicalType& type : shape_.types) columns.push_back(EmptyColumn(type));
  while (const auto chunk = result->Fetch()) {
    for (size_t column = 0; column < columns.size(); ++column) {
      AppendVector(chunk->data[column], 0, chunk->size(), columns[column]);
    }
    if (format::MemoryBytes(columns) > most_bytes_) {
      throw Error(sqlstate::kLimitExceeded, "the groups of one tablet take more than {} MiB", most_bytes_ >> 20);
    }
  }
  return columns;
}

}  // namespace fulmar::sql::rollups
