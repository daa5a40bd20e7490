#pragma once

#include <duckdb/optimizer/optimizer.hpp>

#include "sql/distributed/worker.h"

namespace fulmar::sql::distributed {

// Gives the data servers the largest parts of an optimised plan that they can run and that are worth sending.
void Distribute(Worker& worker, const Instance& instance, duckdb::Optimizer& optimizer,
                duckdb::unique_ptr<duckdb::LogicalOperator>& plan);

}  // namespace fulmar::sql::distributed
