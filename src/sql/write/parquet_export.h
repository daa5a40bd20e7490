#pragma once

#include <duckdb/main/database.hpp>

namespace fulmar::sql {

// Makes COPY TO write 128-bit integers, such as every sum of BIGINTs, to Parquet as DECIMAL(38,0). DuckDB would round
// them to doubles. Call it once, before the database takes statements.
void ExportWideIntegersExactly(duckdb::DatabaseInstance& database);

}  // namespace fulmar::sql
