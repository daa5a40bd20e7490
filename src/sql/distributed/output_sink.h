#pragma once

#include <duckdb/execution/physical_operator.hpp>

#include "sql/distributed/held_output.h"

namespace fulmar::sql::distributed {

// The last operator of a fragment. It gives no rows itself, and borrows the routing and the output.
class OutputSink final : public duckdb::PhysicalOperator {
 public:
  OutputSink(duckdb::PhysicalPlan& plan, duckdb::PhysicalOperator& child, const Routing& routing, HeldOutput& output);

  bool IsSink() const override { return true; }
  bool ParallelSink() const override { return !routing_.is_ordered; }
  bool SinkOrderDependent() const override { return routing_.is_ordered; }
  duckdb::unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(duckdb::ExecutionContext& context) const override;
  duckdb::SinkResultType Sink(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                              duckdb::OperatorSinkInput& input) const override;
  duckdb::SinkCombineResultType Combine(duckdb::ExecutionContext& context,
                                        duckdb::OperatorSinkCombineInput& input) const override;

  bool IsSource() const override { return true; }
  duckdb::SourceResultType GetDataInternal(duckdb::ExecutionContext& /*context*/, duckdb::DataChunk& /*chunk*/,
                                           duckdb::OperatorSourceInput& /*input*/) const override {
    return duckdb::SourceResultType::FINISHED;
  }

 private:
  const Routing& routing_;
  HeldOutput& output_;
};

}  // namespace fulmar::sql::distributed
