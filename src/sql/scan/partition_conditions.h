#pragma once

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/planner/expression.hpp>
#include <vector>

#include "catalog/table_snapshot.h"

namespace fulmar::sql {

// Puts a partition key in the form that the same text has in a predicate whose constants have been folded.
void FoldConstants(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::Expression>& expression);

// What predicates that hold for every wanted row say about partition values, beyond what zone maps can use: a test of
// a partition expression itself, or a list of values for the one column that it is computed from. The predicates read
// columns through BoundReferenceExpressions, by position in the table.
std::vector<catalog::Condition> PartitionConditions(
    duckdb::ClientContext& context, const duckdb::TableCatalogEntry& table,
    const std::vector<duckdb::unique_ptr<duckdb::Expression>>& predicates);

}  // namespace fulmar::sql
