#pragma once

#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <map>
#include <vector>

#include "sql/virtual_tables/definition.h"

namespace fulmar::sql::virtual_tables {

// A bound query of one source, with the joins that it needs.
struct SourceRows {
  duckdb::unique_ptr<duckdb::LogicalOperator> plan;
  // What reads each column from the plan. Its type is the table's, which fits that of the virtual table.
  std::map<size_t, duckdb::unique_ptr<duckdb::Expression>> columns;
};

// Each throws if a table no longer suits the definition. The source has the metrics among `columns`, and a JoinPath to
// the dimensions.
SourceRows BindSource(duckdb::Binder& parent, const catalog::Snapshot& snapshot, const Definition& definition,
                      const Member& source, const std::vector<size_t>& columns);
// Binds all that a table supplies, without joins.
void CheckMember(duckdb::Binder& parent, const Definition& definition, const Member& member);
void CheckJoinKey(const Definition& definition, const Member& join, const catalog::TableDefinition& table);
// For a definition that has a time column.
const catalog::ColumnDefinition& TimeColumnOf(const Definition& definition, const Member& source,
                                              const catalog::TableDefinition& table);

}  // namespace fulmar::sql::virtual_tables
