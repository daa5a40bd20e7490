#pragma once

#include <duckdb/parser/statement/select_statement.hpp>
#include <optional>
#include <string>
#include <vector>

#include "catalog/table_definition.h"
#include "sql/rollups/expressions.h"
#include "sql/rollups/time_grain.h"

namespace fulmar::sql::rollups {

// The settings of a session on which the value of an expression may depend.
struct Dialect {
  static Dialect Of(duckdb::ClientContext& context);

  bool IsUtc() const { return time_zone == "UTC" && calendar == "gregorian"; }
  bool HasSameZone(const Dialect& other) const { return time_zone == other.time_zone && calendar == other.calendar; }

  std::string time_zone;
  std::string calendar;
  std::string other_settings;
};

// What a rollup computes for each tablet. Its expressions read Source::kTable, so it suits the table's later
// definitions too. Its columns are the keys, and then the measures. Thread-safe.
struct Shape {
  // No session's settings or temporary objects affect the result. Throws if the query can't be a rollup's.
  static Shape Bind(duckdb::DatabaseInstance& database, const catalog::TableDefinition& table,
                    const catalog::RollupDefinition& rollup);

  // Its columns and sort order, as those of a table.
  catalog::TableDefinition Layout() const;
  ExpressionPointer Column(size_t position) const;
  // Equal for two shapes only if they give the same rows.
  std::string Signature() const;

  Dialect dialect;
  Expressions filters;
  Expressions keys;
  // For each key, if it is the start of a bucket.
  std::vector<std::optional<TimeFunction>> buckets;
  Expressions measures;
  std::vector<uint32_t> sorted_by;

  std::vector<std::string> names;
  std::vector<duckdb::LogicalType> types;

  // For each column of the query, its name, and the key that it is, if any.
  std::vector<std::pair<std::string, std::optional<uint32_t>>> outputs;
  // The keys that its ORDER BY begins with.
  std::vector<uint32_t> ordered_by;
};

// Parses RollupDefinition::sql. Throws unless it is a SELECT from one named table, with no other query inside it.
duckdb::unique_ptr<duckdb::SelectStatement> ParseRollupQuery(const std::string& sql);

}  // namespace fulmar::sql::rollups
