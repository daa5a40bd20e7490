#include "sql/write/writing_sink.h"

namespace fulmar::sql {
namespace {

struct ResultState final : duckdb::GlobalSourceState {
  duckdb::ColumnDataScanState scan;
};

}  // namespace

WritingSink::WritingSink(duckdb::PhysicalPlan& plan, std::shared_ptr<WriteTarget> target, InputOrder order,
                         const duckdb::vector<duckdb::LogicalType>& returned_types)
    : OrderedSink(plan, {duckdb::LogicalType::BIGINT}, 1, order),
      target_(std::move(target)),
      returns_rows_(!returned_types.empty()) {
  if (returns_rows_) types = returned_types;
}

duckdb::InsertionOrderPreservingMap<std::string> WritingSink::ParamsToString() const {
  duckdb::InsertionOrderPreservingMap<std::string> parameters;
  parameters["Table"] = target_->Name();
  return parameters;
}

duckdb::unique_ptr<duckdb::GlobalSourceState> WritingSink::GetGlobalSourceState(
    duckdb::ClientContext& /*context*/) const {
  auto state = duckdb::make_uniq<ResultState>();
  if (const auto& returned = sink_state->Cast<WriteOutcome>().returned) returned->InitializeScan(state->scan);
  return state;
}

duckdb::SourceResultType WritingSink::GetDataInternal(duckdb::ExecutionContext& /*context*/, duckdb::DataChunk& chunk,
                                                      duckdb::OperatorSourceInput& input) const {
  const auto& outcome = sink_state->Cast<WriteOutcome>();
  if (!outcome.returned) {
    chunk.data[0].Append(duckdb::Value::BIGINT(static_cast<int64_t>(outcome.row_count)));
    return duckdb::SourceResultType::FINISHED;
  }
  const bool has_rows = outcome.returned->Scan(input.global_state.Cast<ResultState>().scan, chunk);
  return has_rows ? duckdb::SourceResultType::HAVE_MORE_OUTPUT : duckdb::SourceResultType::FINISHED;
}

}  // namespace fulmar::sql
