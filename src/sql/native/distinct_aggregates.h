#pragma once

#include <duckdb/optimizer/optimizer.hpp>

namespace fulmar::sql {

// DuckDB splits an aggregation with DISTINCT calls into branches that share one copy of its input. Where that is a
// cheap scan, this gives each branch a scan of its own instead, which reads only its columns and keeps their
// dictionaries. Call it before DuckDB's optimizer.
void ScanForEachDistinctCall(duckdb::Optimizer& optimizer, duckdb::unique_ptr<duckdb::LogicalOperator>& plan);

}  // namespace fulmar::sql
