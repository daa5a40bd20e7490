#pragma once

#include <duckdb/planner/logical_operator.hpp>
#include <memory>
#include <span>
#include <vector>

#include "sql/served/arguments.h"

namespace fulmar::sql::served {

struct Steps {
  std::vector<std::unique_ptr<Step>> steps;
  size_t registers = 0;
  // Where the last step leaves the result's columns.
  std::vector<Register> outputs;
  std::vector<catalog::TableId> tables;
};

// Puts the query of each WITH in the place that names it. Declines a plan that is too large, or that uses one twice.
void InlineWith(duckdb::unique_ptr<duckdb::LogicalOperator>& plan);

// Makes steps of a plan that was bound against `snapshot`, and holds none of its statistics. They suit every snapshot
// with the same definitions. Declines a plan of a shape that is not served. It changes the plan.
Steps PlanSteps(duckdb::ClientContext& context, const catalog::Snapshot& snapshot, std::span<const Argument> arguments,
                duckdb::unique_ptr<duckdb::LogicalOperator>& plan);

}  // namespace fulmar::sql::served
