#pragma once

#include <duckdb/common/types/interval.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/planner/expression.hpp>
#include <optional>
#include <string>
#include <vector>

#include "catalog/table_definition.h"

// The options in TableDefinition::rules, which docs/compaction.md describes. Columns are given by position.
namespace fulmar::sql {

// A column, or coalesce(column, fallback). With a fallback, the column can stay NULL until its row is combined.
struct RuleArgument {
  bool operator==(const RuleArgument&) const = default;

  std::string Sql(const catalog::TableDefinition& table) const;

  size_t column = 0;
  std::optional<size_t> fallback;
};

struct RuleAggregate {
  std::string function;
  // The result goes in its column.
  RuleArgument argument;
  // The second argument of arg_min and arg_max.
  std::optional<RuleArgument> by;
};

// Rows older than `age` are kept as one for each bucket of `width`.
struct DownsampleTier {
  duckdb::interval_t width;
  duckdb::interval_t age;
};

struct TableRules {
  // Whether several rows can become one.
  bool Combines() const { return keeps_latest || !aggregates.empty(); }
  // Null when the column is not aggregated.
  const RuleAggregate* AggregateOf(size_t column) const;

  duckdb::vector<duckdb::LogicalType> types;
  std::optional<size_t> time_column;
  std::optional<duckdb::interval_t> ttl;
  // Of keep_where: bound as a PartitionKey is, and as SQL made from its syntax tree. Null and empty when there is none.
  duckdb::unique_ptr<duckdb::Expression> filter;
  std::string filter_sql;
  bool keeps_latest = false;
  std::vector<RuleAggregate> aggregates;
  // The key of keep_latest, or the columns that are not aggregated.
  std::vector<size_t> group;
  // From the finest to the coarsest.
  std::vector<DownsampleTier> tiers;
};

// Throws an Error or a DuckDB exception unless the rules make sense for the table.
TableRules BindRules(duckdb::DatabaseInstance& database, const catalog::TableDefinition& table);

// The option that names a column, if any does.
std::optional<std::string> RuleThatNames(duckdb::DatabaseInstance& database, const catalog::TableDefinition& table,
                                         size_t column);

// Brings the rules of `renamed`, which differs from `table` in the name of one column, up to date.
void RenameInRules(duckdb::DatabaseInstance& database, const catalog::TableDefinition& table, size_t column,
                   catalog::TableDefinition& renamed);

}  // namespace fulmar::sql
