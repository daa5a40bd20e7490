#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "catalog/snapshot.h"
#include "sql/records/staged_rows.h"

// The tables that hold series and their samples. Users may alter them, so their columns are always found by name.
// Each class is used within one statement of its connection.
namespace fulmar::sql {

inline constexpr const char* kSeriesTable = "series";
inline constexpr const char* kSamplesTable = "stored_samples";
inline constexpr const char* kLatestTable = "latest";

// Cheap when they exist. Any number of sessions may call it at once.
void CreateSampleTables(Session& session, const std::string& schema);

// The rows of some series, in a table whose primary key is series_id. If the transaction then writes one of them, it
// conflicts with any other that has.
class SeriesRows {
 public:
  SeriesRows(Connection& connection, const std::string& schema, const std::string& table, std::vector<int64_t> ids);

  bool Has(size_t index) const { return places_[index].has_value(); }
  // For each id, the stored form of a column of numbers or times. Nothing for NULL, and where there is no row.
  std::vector<std::optional<int64_t>> Read(const char* column, const duckdb::LogicalType& type) const;

 private:
  size_t PositionOf(const char* column, const duckdb::LogicalType& type) const;

  catalog::Snapshot::Table table_;
  std::vector<std::optional<catalog::RowPlace>> places_;
};

// Rows that are gathered one by one, for a statement to read as the table new_rows.
class NewRows {
 public:
  NewRows(Connection& connection, const duckdb::child_list_t<duckdb::LogicalType>& columns);

  void Add(std::initializer_list<duckdb::Value> row);

  void InsertInto(const std::string& schema, const std::string& table);
  duckdb::unique_ptr<duckdb::QueryResult> Query(const std::string& sql);

 private:
  void Stage();

  StagedRows staged_;
  duckdb::DataChunk chunk_;
  size_t rows_in_chunk_ = 0;
};

}  // namespace fulmar::sql
