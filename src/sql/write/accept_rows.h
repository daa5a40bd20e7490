#pragma once

#include <duckdb/common/types/column/column_data_collection.hpp>
#include <duckdb/execution/physical_operator.hpp>
#include <string>
#include <vector>

#include "catalog/table_definition.h"

namespace fulmar::sql {

// Passes on the rows of an INSERT, before they are sorted: refuses a NULL where the table allows none, and keeps the
// rows for RETURNING in the order in which the statement gave them.
class AcceptRows final : public duckdb::PhysicalOperator {
 public:
  AcceptRows(duckdb::PhysicalPlan& plan, const PhysicalOperator& child, const catalog::TableDefinition& table,
             bool keeps_rows);

  // Complete once the operator's pipelines have run.
  duckdb::ColumnDataCollection& KeptRows() const;

  std::string GetName() const override { return "ACCEPT_ROWS"; }
  bool ParallelOperator() const override { return !keeps_rows_; }
  duckdb::OrderPreservationType OperatorOrder() const override;
  duckdb::unique_ptr<duckdb::GlobalOperatorState> GetGlobalOperatorState(duckdb::ClientContext& context) const override;
  duckdb::OperatorResultType Execute(duckdb::ExecutionContext& context, duckdb::DataChunk& input,
                                     duckdb::DataChunk& output, duckdb::GlobalOperatorState& global,
                                     duckdb::OperatorState& local) const override;

 private:
  struct RequiredColumn {
    size_t position = 0;
    std::string name;
  };

  std::string table_name_;
  std::vector<RequiredColumn> required_;
  bool keeps_rows_;
};

}  // namespace fulmar::sql
