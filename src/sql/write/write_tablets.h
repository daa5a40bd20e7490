#pragma once

#include <duckdb/execution/physical_operator.hpp>
#include <memory>
#include <string>

#include "sql/write/writing_sink.h"

namespace fulmar::sql {

// Stores rows that are in their table's order as tablets, and adds those to the statement's transaction. If they turn
// out to be fewer than `fewest_bulk_rows`, and small, it gives them to the transaction's Write instead.
class WriteTablets final : public WritingSink {
 public:
  WriteTablets(duckdb::PhysicalPlan& plan, const PhysicalOperator& /*child*/, std::shared_ptr<WriteTarget> target,
               InputOrder order, uint64_t fewest_bulk_rows)
      : WritingSink(plan, std::move(target), order, {}), fewest_bulk_rows_(fewest_bulk_rows) {}

  std::string GetName() const override { return "WRITE_TABLETS"; }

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

 private:
  uint64_t fewest_bulk_rows_;
};

}  // namespace fulmar::sql
