#pragma once

#include <duckdb/main/database.hpp>
#include <duckdb/parser/parsed_expression.hpp>
#include <duckdb/planner/expression.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/sweeper.h"
#include "catalog/table_definition.h"

namespace fulmar::sql {

struct PartitionKey {
  // Whether it reads the column at this position in the table.
  bool Reads(size_t position) const;

  // Reads columns through BoundReferenceExpressions, by position in the table. Its type HasOrderedKeys.
  duckdb::unique_ptr<duckdb::Expression> expression;
  // It is always computed in UTC, so the same text may mean something else in a query.
  bool depends_on_time_zone = false;
};

// One for each partition level, outermost first. No session's settings or temporary macros affect the result. Throws
// for an expression that can't be a partition key.
std::vector<PartitionKey> BindPartitionKeys(duckdb::DatabaseInstance& database, const catalog::TableDefinition& table);

// Binds another expression over one row by the same rules. `role` names it in errors, as in "the partition key".
PartitionKey BindRowExpression(duckdb::DatabaseInstance& database, const catalog::TableDefinition& table,
                               const std::string& sql, std::string_view role);

// Makes an expression over one row follow the renaming of a column.
void RenameReferences(duckdb::ParsedExpression& expression, const duckdb::Identifier& old_name,
                      const duckdb::Identifier& new_name);

// Keeps bound keys for as long as their definition exists, since binding takes longer than a small query. Thread-safe.
class PartitionKeyCache {
 public:
  std::vector<PartitionKey> Get(duckdb::DatabaseInstance& database,
                                const std::shared_ptr<const catalog::TableDefinition>& table);

 private:
  std::mutex mutex_;
  std::map<std::weak_ptr<const catalog::TableDefinition>, std::vector<PartitionKey>, std::owner_less<>> keys_;
  Sweeper sweeper_;
};

// Parses an element of TableDefinition::partition_by.
duckdb::unique_ptr<duckdb::ParsedExpression> ParsePartitionKey(const std::string& sql);

}  // namespace fulmar::sql
