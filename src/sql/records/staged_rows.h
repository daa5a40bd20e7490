#pragma once

#include <cstdint>
#include <duckdb/common/types/column/column_data_collection.hpp>
#include <span>
#include <string>

#include "sql/session/connection.h"

namespace fulmar::sql {

// Rows that statements can read as a table. They are in memory that DuckDB counts and can spill.
// The connection is inside a statement at each call.
class StagedRows {
 public:
  StagedRows(Connection& connection, std::string name, const duckdb::child_list_t<duckdb::LogicalType>& columns);

  void Append(duckdb::DataChunk& rows) { rows_.Append(rows); }
  const duckdb::vector<duckdb::Identifier>& Columns() const { return columns_; }
  bool IsEmpty() const { return rows_.Count() == 0; }

  // Binds a SELECT, INSERT or DELETE without running it. A SELECT must not begin with WITH.
  duckdb::StatementSignature Bind(const std::string& sql);
  // Runs an INSERT or a DELETE, and returns the number of rows that it changed.
  uint64_t Run(const std::string& sql);
  // Runs a statement to its end. Its rows are left to be fetched.
  duckdb::unique_ptr<duckdb::QueryResult> Query(const std::string& sql);

 private:
  duckdb::unique_ptr<duckdb::SQLStatement> Parse(const std::string& sql);

  Connection& connection_;
  std::string name_;
  duckdb::vector<duckdb::Identifier> columns_;
  duckdb::ColumnDataCollection rows_;
};

// As SQL, in a form that no search path or temporary table affects.
std::string FullName(const std::string& schema, const std::string& table);
// As SQL, with commas between them.
std::string NameList(std::span<const duckdb::Identifier> names);

}  // namespace fulmar::sql
