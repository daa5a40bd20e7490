#pragma once

#include <atomic>
#include <duckdb/common/types/column/column_data_collection.hpp>
#include <memory>
#include <optional>
#include <string>

#include "sql/write/ordered_sink.h"
#include "sql/write/write_target.h"

namespace fulmar::sql {

// What one execution of a WritingSink has done. The sink's global state derives from it.
struct WriteOutcome : duckdb::GlobalSinkState {
  std::atomic<uint64_t> row_count = 0;
  // Only for RETURNING. It spills when memory is short.
  std::optional<duckdb::ColumnDataCollection> returned;
};

// The last operator of a statement that changes a table. It gives the number of rows, or those for RETURNING.
class WritingSink : public OrderedSink {
 public:
  // `returned_types` is empty unless there is a RETURNING clause.
  WritingSink(duckdb::PhysicalPlan& plan, std::shared_ptr<WriteTarget> target, InputOrder order,
              const duckdb::vector<duckdb::LogicalType>& returned_types);

  duckdb::InsertionOrderPreservingMap<std::string> ParamsToString() const override;

  bool IsSource() const override { return true; }
  using PhysicalOperator::GetGlobalSourceState;
  duckdb::unique_ptr<duckdb::GlobalSourceState> GetGlobalSourceState(duckdb::ClientContext& context) const override;
  duckdb::SourceResultType GetDataInternal(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                                           duckdb::OperatorSourceInput& input) const override;

 protected:
  WriteTarget& Target() const { return *target_; }
  bool ReturnsRows() const { return returns_rows_; }

 private:
  std::shared_ptr<WriteTarget> target_;
  bool returns_rows_;
};

}  // namespace fulmar::sql
