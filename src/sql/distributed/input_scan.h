#pragma once

#include <duckdb/planner/logical_operator.hpp>
#include <functional>
#include <memory>
#include <string>

#include "base/elastic_pool.h"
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
  std::function<std::shared_ptr<InputReader>(duckdb::ClientContext&, const std::stop_token&)> open;
  // Where to call that, if it takes long. While one of DuckDB's threads waits, the query's own thread spins.
  ElasticPool* opener = nullptr;
};

// A leaf with the columns of `replaced`, which reads rows that fragments have put out.
OperatorPointer ScanInPlaceOf(duckdb::LogicalOperator& replaced, InputScan scan);

}  // namespace fulmar::sql::distributed
