#pragma once

#include <memory>
#include <string>

#include "sql/write/writing_sink.h"

namespace fulmar::sql {

// Gives the rows of an INSERT to its transaction's Write, which replaces or merges them by key. Its order is never
// kBatches. For a table that merges, RETURNING gives the row that each key has once all are written.
class WriteRows final : public WritingSink {
 public:
  WriteRows(duckdb::PhysicalPlan& plan, const PhysicalOperator& child, std::shared_ptr<WriteTarget> target,
            InputOrder order, bool returns_rows);

  std::string GetName() const override { return "WRITE_ROWS"; }

  duckdb::unique_ptr<duckdb::GlobalSinkState> GetGlobalSinkState(duckdb::ClientContext& context) const override;
  duckdb::unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(duckdb::ExecutionContext& context) const override;
  duckdb::SinkResultType Sink(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                              duckdb::OperatorSinkInput& input) const override;
  duckdb::SinkCombineResultType Combine(duckdb::ExecutionContext& context,
                                        duckdb::OperatorSinkCombineInput& input) const override;
  duckdb::SinkFinalizeType Finalize(duckdb::Pipeline& pipeline, duckdb::Event& event, duckdb::ClientContext& context,
                                    duckdb::OperatorSinkFinalizeInput& input) const override;
};

}  // namespace fulmar::sql
