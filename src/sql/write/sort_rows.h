#pragma once

#include <duckdb/execution/physical_operator.hpp>
#include <memory>
#include <string>

#include "sql/write/ordered_sink.h"
#include "sql/write/write_target.h"

namespace fulmar::sql {

// Orders rows by their table's partition levels and then its sort key, ascending with NULLs last, using DuckDB's
// external sort. Unless `order` is kAny, rows that tie stay in the order in which they came.
class SortRows final : public OrderedSink {
 public:
  SortRows(duckdb::PhysicalPlan& plan, const PhysicalOperator& child, std::shared_ptr<WriteTarget> target,
           InputOrder order);

  std::string GetName() const override { return "SORT_ROWS"; }

  duckdb::unique_ptr<duckdb::GlobalSinkState> GetGlobalSinkState(duckdb::ClientContext& context) const override;
  duckdb::unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(duckdb::ExecutionContext& context) const override;
  duckdb::SinkResultType Sink(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                              duckdb::OperatorSinkInput& input) const override;
  duckdb::SinkCombineResultType Combine(duckdb::ExecutionContext& context,
                                        duckdb::OperatorSinkCombineInput& input) const override;
  duckdb::SinkFinalizeType Finalize(duckdb::Pipeline& pipeline, duckdb::Event& event, duckdb::ClientContext& context,
                                    duckdb::OperatorSinkFinalizeInput& input) const override;

  bool IsSource() const override { return true; }
  bool ParallelSource() const override { return true; }
  bool SupportsPartitioning(const duckdb::OperatorPartitionInfo& info) const override {
    return !info.RequiresPartitionColumns();
  }
  duckdb::OrderPreservationType SourceOrder() const override { return duckdb::OrderPreservationType::FIXED_ORDER; }
  using PhysicalOperator::GetGlobalSourceState;
  duckdb::unique_ptr<duckdb::GlobalSourceState> GetGlobalSourceState(duckdb::ClientContext& context) const override;
  duckdb::unique_ptr<duckdb::LocalSourceState> GetLocalSourceState(duckdb::ExecutionContext& context,
                                                                   duckdb::GlobalSourceState& global) const override;
  duckdb::SourceResultType GetDataInternal(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                                           duckdb::OperatorSourceInput& input) const override;
  duckdb::OperatorPartitionData GetPartitionData(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                                                 duckdb::GlobalSourceState& global, duckdb::LocalSourceState& local,
                                                 const duckdb::OperatorPartitionInfo& info) const override;
  duckdb::ProgressData GetProgress(duckdb::ClientContext& context, duckdb::GlobalSourceState& global) const override;

 private:
  std::shared_ptr<WriteTarget> target_;
};

}  // namespace fulmar::sql
