#pragma once

#include <duckdb/main/query_result.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sql/session.h"
#include "sql/session/connection.h"

namespace fulmar::sql {

// The result of a statement that has already ended.
std::unique_ptr<Result> MakeFinishedResult(std::string command, std::optional<uint64_t> row_count = std::nullopt);
std::unique_ptr<Result> MakeFinishedResult(std::string command, Column column, List values);
std::unique_ptr<Result> MakeFinishedResult(std::vector<Column> columns, Batch selected);

// The rows of a query that DuckDB has started, as `columns`. A query that only reads is streamed from its first rows
// on, and any other runs to its end first. `ends_statement` is false for a query that is one step of a larger
// statement.
std::unique_ptr<Result> MakeRowsResult(Connection& connection, const Execution& execution,
                                       duckdb::unique_ptr<duckdb::QueryResult> query, std::string command,
                                       std::vector<Column> columns, bool ends_statement = true);

// EXPLAIN has PostgreSQL's shape: one column, with a row for each line, or a single row for a plan in JSON.
Column PlanColumn();
List PlanRows(duckdb::QueryResult& finished_query);

// The number of rows that a finished statement changed, if it counts them.
std::optional<uint64_t> ChangedRows(duckdb::QueryResult& query);

}  // namespace fulmar::sql
