#pragma once

#include <duckdb/planner/logical_operator.hpp>
#include <functional>
#include <memory>
#include <string>

#include "sql/distributed/input_reader.h"
#include "sql/distributed/plans.h"

namespace fulmar::sql::distributed {

struct InputScan {
  // For EXPLAIN.
  std::string name;
  duckdb::InsertionOrderPreservingMap<std::string> description;
  bool is_ordered = false;
  size_t most_threads = 1;
  // Called once for each time that the rows are read, when the first is wanted.
  std::function<std::shared_ptr<InputReader>(duckdb::ClientContext&)> open;
};

// A leaf with the columns of `replaced`, which reads rows that fragments have put out.
OperatorPointer ScanInPlaceOf(duckdb::LogicalOperator& replaced, InputScan scan);

}  // namespace fulmar::sql::distributed
