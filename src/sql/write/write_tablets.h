#pragma once

#include <duckdb/execution/physical_operator.hpp>
#include <memory>
#include <string>

#include "sql/write/accept_rows.h"
#include "sql/write/ordered_sink.h"
#include "sql/write/write_target.h"

namespace fulmar::sql {

// Stores rows that are in their table's order as tablets, and adds those to the statement's transaction. It returns
// the number of rows, or the rows that `returning` kept when that is not null.
class WriteTablets final : public OrderedSink {
 public:
  WriteTablets(duckdb::PhysicalPlan& plan, const PhysicalOperator& child, std::shared_ptr<WriteTarget> target,
               InputOrder order, const AcceptRows* returning);

  std::string GetName() const override { return "WRITE_TABLETS"; }
  duckdb::InsertionOrderPreservingMap<std::string> ParamsToString() const override;

  duckdb::unique_ptr<duckdb::GlobalSinkState> GetGlobalSinkState(duckdb::ClientContext& context) const override;
  duckdb::unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(duckdb::ExecutionContext& context) const override;
  duckdb::SinkResultType Sink(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                              duckdb::OperatorSinkInput& input) const override;
  duckdb::SinkNextBatchType NextBatch(duckdb::ExecutionContext& context,
                                      duckdb::OperatorSinkNextBatchInput& input) const override;
  duckdb::SinkNextBatchType UpdateMinBatchIndex(duckdb::ExecutionContext& context,
                                                duckdb::OperatorSinkNextBatchInput& input) const override;
  duckdb::SinkCombineResultType Combine(duckdb::ExecutionContext& context,
                                        duckdb::OperatorSinkCombineInput& input) const override;
  duckdb::SinkFinalizeType Finalize(duckdb::Pipeline& pipeline, duckdb::Event& event, duckdb::ClientContext& context,
                                    duckdb::OperatorSinkFinalizeInput& input) const override;

  bool IsSource() const override { return true; }
  using PhysicalOperator::GetGlobalSourceState;
  duckdb::unique_ptr<duckdb::GlobalSourceState> GetGlobalSourceState(duckdb::ClientContext& context) const override;
  duckdb::SourceResultType GetDataInternal(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                                           duckdb::OperatorSourceInput& input) const override;

 private:
  std::shared_ptr<WriteTarget> target_;
  const AcceptRows* returning_;
};

}  // namespace fulmar::sql
