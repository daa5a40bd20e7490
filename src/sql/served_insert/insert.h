#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "catalog/snapshot.h"
#include "format/column.h"
#include "sql/served/select.h"

// Makes the rows of an INSERT from a cached plan, exactly as DuckDB would. It takes VALUES, and a SELECT that only
// unnests lists. Whatever is wrong with a statement or its values leaves it to DuckDB, which then gives the error.
//
// One thread at a time uses a session, its context included.
namespace fulmar::sql {

// For a statement's text or key. Only such statements are for the functions below.
bool StartsWithInsert(std::string_view text);

// As table::Transaction::Write takes them.
struct InsertedRows {
  catalog::TableId table = 0;
  std::vector<format::Column> columns;
};

// Throws nothing about the statement. After kUnknown, call LearnInsert and then this again, once. Unless the caller is
// patient, a statement that would take about a millisecond is kTooLarge.
Served BuildInsert(SessionPlans& plans, const ServedRequest& request, const catalog::Snapshot& snapshot,
                   bool is_patient, InsertedRows& rows);

bool HasInsertPlan(SessionPlans& plans, const ServedRequest& request, const catalog::Snapshot& snapshot);

// Caches the statement's plan, or that it has none. The context has an open transaction, with the definitions of
// `snapshot`.
void LearnInsert(SessionPlans& plans, const ServedRequest& request, const catalog::Snapshot& snapshot);

}  // namespace fulmar::sql
