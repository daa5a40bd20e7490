#pragma once

#include <duckdb/execution/physical_operator.hpp>
#include <string>
#include <vector>

#include "catalog/table_definition.h"

namespace fulmar::sql {

// Passes on the rows of a bulk INSERT, before they are sorted, and refuses a NULL where the table allows none.
class AcceptRows final : public duckdb::PhysicalOperator {
 public:
  AcceptRows(duckdb::PhysicalPlan& plan, const PhysicalOperator& child, const catalog::TableDefinition& table);

  std::string GetName() const override { return "ACCEPT_ROWS"; }
  bool ParallelOperator() const override { return true; }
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
};

}  // namespace fulmar::sql
