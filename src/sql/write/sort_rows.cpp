#include "sql/write/sort_rows.h"

#include <atomic>
#include <duckdb/common/sorting/sort.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <numeric>

#include "sql/catalog/table_access.h"

namespace fulmar::sql {
namespace {

using duckdb::idx_t;
using duckdb::LogicalType;

// DuckDB's sort is not stable, so a row's place in the input is made part of its key: its batch, and a number that
// grows within each batch.
constexpr idx_t kPlaceColumns = 2;

struct SortSinkState final : duckdb::GlobalSinkState {
  duckdb::unique_ptr<duckdb::Sort> sort;
  duckdb::unique_ptr<duckdb::GlobalSinkState> inner;
  std::atomic<int64_t> next_row = 0;
};

struct SortThreadState final : duckdb::LocalSinkState {
  duckdb::unique_ptr<duckdb::LocalSinkState> inner;
};

duckdb::vector<duckdb::BoundOrderByNode> SortKeys(duckdb::ClientContext& context,
                                                  const duckdb::TableCatalogEntry& entry,
                                                  const duckdb::vector<LogicalType>& input_types) {
  duckdb::vector<duckdb::BoundOrderByNode> keys;
  const auto add = [&](duckdb::unique_ptr<duckdb::Expression> key) {
    keys.emplace_back(duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST, std::move(key));
  };
  const auto add_column = [&](idx_t position) {
    add(duckdb::make_uniq<duckdb::BoundReferenceExpression>(input_types[position], position));
  };

  const catalog::TableDefinition& table = DefinitionOf(entry);
  for (PartitionKey& level : BindPartitionKeys(context, entry)) add(std::move(level.expression));
  for (const format::ColumnId column : table.sorted_by) add_column(table.FindColumn(column) - table.columns.data());
  for (idx_t place = table.columns.size(); place < input_types.size(); ++place) add_column(place);
  return keys;
}

}  // namespace

SortRows::SortRows(duckdb::PhysicalPlan& plan, const PhysicalOperator& child, std::shared_ptr<WriteTarget> target,
                   InputOrder order)
    : OrderedSink(plan, child.types, child.estimated_cardinality, order), target_(std::move(target)) {}

duckdb::unique_ptr<duckdb::GlobalSinkState> SortRows::GetGlobalSinkState(duckdb::ClientContext& context) const {
  duckdb::vector<LogicalType> input_types = types;
  if (Order() != InputOrder::kAny) input_types.resize(types.size() + kPlaceColumns, LogicalType::BIGINT);
  duckdb::vector<idx_t> output_columns(types.size());
  std::iota(output_columns.begin(), output_columns.end(), 0);

  auto state = duckdb::make_uniq<SortSinkState>();
  state->sort = duckdb::make_uniq<duckdb::Sort>(context, SortKeys(context, target_->Open(context), input_types),
                                                input_types, std::move(output_columns));
  state->inner = state->sort->GetGlobalSinkState(context);
  return state;
}

duckdb::unique_ptr<duckdb::LocalSinkState> SortRows::GetLocalSinkState(duckdb::ExecutionContext& /*context*/) const {
  return duckdb::make_uniq<SortThreadState>();
}

duckdb::SinkResultType SortRows::Sink(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                                      duckdb::OperatorSinkInput& input) const {
  auto& global = input.global_state.Cast<SortSinkState>();
  auto& local = input.local_state.Cast<SortThreadState>();
  if (!local.inner) local.inner = global.sort->GetLocalSinkState(context);
  duckdb::OperatorSinkInput inner{*global.inner, *local.inner, input.interrupt_state};
  if (Order() == InputOrder::kAny) return global.sort->Sink(context, chunk, inner);

  const idx_t rows = chunk.size();
  const idx_t batch = Order() == InputOrder::kBatches ? local.partition_info.batch_index.GetIndex() : 0;
  duckdb::DataChunk placed;
  placed.InitializeEmpty(types);
  placed.Reference(chunk);
  placed.data.emplace_back(duckdb::Value::BIGINT(static_cast<int64_t>(batch)), duckdb::count_t(rows));
  placed.data.emplace_back(LogicalType::BIGINT)
      .Sequence(global.next_row.fetch_add(static_cast<int64_t>(rows)), 1, rows);
  return global.sort->Sink(context, placed, inner);
}

duckdb::SinkCombineResultType SortRows::Combine(duckdb::ExecutionContext& context,
                                                duckdb::OperatorSinkCombineInput& input) const {
  auto& global = input.global_state.Cast<SortSinkState>();
  auto& local = input.local_state.Cast<SortThreadState>();
  if (!local.inner) return duckdb::SinkCombineResultType::FINISHED;
  duckdb::OperatorSinkCombineInput inner{*global.inner, *local.inner, input.interrupt_state};
  return global.sort->Combine(context, inner);
}

duckdb::SinkFinalizeType SortRows::Finalize(duckdb::Pipeline& /*pipeline*/, duckdb::Event& /*event*/,
                                            duckdb::ClientContext& context,
                                            duckdb::OperatorSinkFinalizeInput& input) const {
  auto& global = input.global_state.Cast<SortSinkState>();
  duckdb::OperatorSinkFinalizeInput inner{*global.inner, input.interrupt_state};
  return global.sort->Finalize(context, inner);
}

duckdb::unique_ptr<duckdb::GlobalSourceState> SortRows::GetGlobalSourceState(duckdb::ClientContext& context) const {
  auto& sink = sink_state->Cast<SortSinkState>();
  return sink.sort->GetGlobalSourceState(context, *sink.inner);
}

duckdb::unique_ptr<duckdb::LocalSourceState> SortRows::GetLocalSourceState(duckdb::ExecutionContext& context,
                                                                           duckdb::GlobalSourceState& global) const {
  return sink_state->Cast<SortSinkState>().sort->GetLocalSourceState(context, global);
}

duckdb::SourceResultType SortRows::GetDataInternal(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                                                   duckdb::OperatorSourceInput& input) const {
  return sink_state->Cast<SortSinkState>().sort->GetData(context, chunk, input);
}

duckdb::OperatorPartitionData SortRows::GetPartitionData(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                                                         duckdb::GlobalSourceState& global,
                                                         duckdb::LocalSourceState& local,
                                                         const duckdb::OperatorPartitionInfo& info) const {
  return sink_state->Cast<SortSinkState>().sort->GetPartitionData(context, chunk, global, local, info);
}

duckdb::ProgressData SortRows::GetProgress(duckdb::ClientContext& context, duckdb::GlobalSourceState& global) const {
  return sink_state->Cast<SortSinkState>().sort->GetProgress(context, global);
}

}  // namespace fulmar::sql
