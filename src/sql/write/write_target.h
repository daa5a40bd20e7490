#pragma once

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/planner/parsed_data/bound_create_table_info.hpp>
#include <mutex>
#include <optional>
#include <string>

namespace fulmar::sql {

// How a sink keeps the order of the rows that it is given.
enum class InputOrder : uint8_t {
  // They have no order that matters. All threads feed the sink.
  kAny,
  // All threads feed the sink, and DuckDB numbers their batches.
  kBatches,
  kOneThread,
};

// The table that the operators of one plan write to. Thread-safe.
class WriteTarget {
 public:
  explicit WriteTarget(duckdb::TableCatalogEntry& table) : table_(&table) {}
  explicit WriteTarget(duckdb::unique_ptr<duckdb::BoundCreateTableInfo> create) : create_(std::move(create)) {}

  std::string Name() const;

  // For CREATE TABLE AS, the first call of each execution creates the table.
  duckdb::TableCatalogEntry& Open(duckdb::ClientContext& context);

 private:
  const duckdb::unique_ptr<duckdb::BoundCreateTableInfo> create_;
  std::mutex mutex_;
  duckdb::optional_ptr<duckdb::TableCatalogEntry> table_;
  std::optional<duckdb::idx_t> created_by_query_;
};

}  // namespace fulmar::sql
