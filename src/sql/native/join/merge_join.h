#pragma once

#include "sql/native/join/key_windows.h"
#include "sql/native/join/native_join.h"

namespace fulmar::sql {

// Joins two large scans of tables that are both sorted by the key. The build side is never held whole: each thread
// reads the window of it that its probe rows have come to, and makes a small table of that.
class MergeJoin final : public duckdb::CachingPhysicalOperator {
 public:
  // Nothing unless that pays. Call it when all joins of the plan have promised their keys.
  static std::optional<KeyWindows> WindowsFor(duckdb::ClientContext& context, NativeJoin& join);

  MergeJoin(duckdb::PhysicalPlan& physical_plan, NativeJoin& replaced, KeyWindows windows);

  std::string GetName() const override { return "NATIVE_MERGE_JOIN"; }
  duckdb::InsertionOrderPreservingMap<std::string> ParamsToString() const override;
  void BuildPipelines(duckdb::Pipeline& current, duckdb::MetaPipeline& meta_pipeline) override;
  duckdb::vector<duckdb::const_reference<duckdb::PhysicalOperator>> GetSources() const override {
    return children[0].get().GetSources();
  }

  bool ParallelOperator() const override { return true; }
  duckdb::OrderPreservationType OperatorOrder() const override { return duckdb::OrderPreservationType::NO_ORDER; }
  duckdb::unique_ptr<duckdb::OperatorState> GetOperatorState(duckdb::ExecutionContext& context) const override;

 protected:
  duckdb::OperatorResultType ExecuteInternal(duckdb::ExecutionContext& context, duckdb::DataChunk& input,
                                             duckdb::DataChunk& output, duckdb::GlobalOperatorState& global_state,
                                             duckdb::OperatorState& state) const override;

 private:
  class Thread;

  const duckdb::PhysicalHashJoin& replaced_;
  JoinPlan plan_;
  KeyWindows windows_;
};

}  // namespace fulmar::sql
