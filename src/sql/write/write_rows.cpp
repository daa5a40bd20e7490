#include "sql/write/write_rows.h"

#include <duckdb/main/client_context.hpp>

#include "catalog/row_finder.h"
#include "sql/catalog/table_access.h"
#include "sql/errors.h"
#include "sql/types.h"
#include "sql/write/fetch_rows.h"
#include "sql/write/row_appender.h"

namespace fulmar::sql {
namespace {

using duckdb::ClientContext;

struct ThreadState final : duckdb::LocalSinkState {
  ThreadState(ClientContext& context, duckdb::TableCatalogEntry& table)
      : appender(context, table, table::OnKey::kMerge) {}

  RowAppender appender;
};

// Where the table has the keys of these rows, which it must have.
std::vector<catalog::RowPlace> PlacesOf(const catalog::TableSnapshot& table, const duckdb::DataChunk& rows) {
  const catalog::TableDefinition& definition = table.Definition();
  std::vector<format::Column> columns(definition.primary_key.size());
  std::vector<const format::Column*> key(columns.size());
  for (size_t part = 0; part < columns.size(); ++part) {
    const duckdb::Vector& values = rows.data[definition.PositionOf(definition.primary_key[part])];
    columns[part] = EmptyColumn(values.GetType());
    AppendVector(values, 0, rows.size(), columns[part]);
    key[part] = &columns[part];
  }
  std::vector<std::optional<catalog::RowPlace>> found(rows.size());
  catalog::FindRows(table, key, found);
  std::vector<catalog::RowPlace> places(found.size());
  std::ranges::transform(found, places.begin(), [](const auto& place) { return place.value(); });
  return places;
}

void ReplaceByMerged(ClientContext& context, const catalog::TableSnapshot& table, duckdb::ColumnDataCollection& rows) {
  duckdb::ColumnDataCollection merged(context, rows.Types());
  duckdb::DataChunk fetched;
  fetched.Initialize(context, rows.Types());
  for (const duckdb::DataChunk& chunk : rows.Chunks()) {
    context.InterruptCheck();
    FetchRows(table, PlacesOf(table, chunk), fetched);
    merged.Append(fetched);
  }
  rows.Swap(merged);
}

}  // namespace

WriteRows::WriteRows(duckdb::PhysicalPlan& plan, const PhysicalOperator& child, std::shared_ptr<WriteTarget> target,
                     InputOrder order, bool returns_rows)
    : WritingSink(plan, std::move(target), returns_rows ? InputOrder::kOneThread : order,
                  returns_rows ? child.types : duckdb::vector<duckdb::LogicalType>()) {}

duckdb::unique_ptr<duckdb::GlobalSinkState> WriteRows::GetGlobalSinkState(ClientContext& context) const {
  auto outcome = duckdb::make_uniq<WriteOutcome>();
  if (ReturnsRows()) outcome->returned.emplace(context, types);
  return outcome;
}

duckdb::unique_ptr<duckdb::LocalSinkState> WriteRows::GetLocalSinkState(duckdb::ExecutionContext& context) const {
  return CalledByDuckDb([&] { return duckdb::make_uniq<ThreadState>(context.client, Target().Open(context.client)); });
}

duckdb::SinkResultType WriteRows::Sink(duckdb::ExecutionContext& /*context*/, duckdb::DataChunk& chunk,
                                       duckdb::OperatorSinkInput& input) const {
  auto& outcome = input.global_state.Cast<WriteOutcome>();
  CalledByDuckDb([&] { input.local_state.Cast<ThreadState>().appender.Append(chunk); });
  outcome.row_count += chunk.size();
  if (outcome.returned) outcome.returned->Append(chunk);
  return duckdb::SinkResultType::NEED_MORE_INPUT;
}

duckdb::SinkCombineResultType WriteRows::Combine(duckdb::ExecutionContext& /*context*/,
                                                 duckdb::OperatorSinkCombineInput& input) const {
  CalledByDuckDb([&] { input.local_state.Cast<ThreadState>().appender.Flush(); });
  return duckdb::SinkCombineResultType::FINISHED;
}

duckdb::SinkFinalizeType WriteRows::Finalize(duckdb::Pipeline& /*pipeline*/, duckdb::Event& /*event*/,
                                             ClientContext& context, duckdb::OperatorSinkFinalizeInput& input) const {
  auto& outcome = input.global_state.Cast<WriteOutcome>();
  duckdb::TableCatalogEntry& table = Target().Open(context);
  if (!outcome.returned || !DefinitionOf(table).Merges()) return duckdb::SinkFinalizeType::READY;
  CalledByDuckDb([&] {
    const auto written = TransactionOf(context, table.ParentCatalog()).Current()->FindTable(DefinitionOf(table).id);
    ReplaceByMerged(context, *written, *outcome.returned);
  });
  return duckdb::SinkFinalizeType::READY;
}

}  // namespace fulmar::sql
