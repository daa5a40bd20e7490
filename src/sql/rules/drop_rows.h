#pragma once

#include <duckdb/main/client_context.hpp>

#include "catalog/table_snapshot.h"
#include "sql/rules/table_rules.h"
#include "table/rewrite.h"

// The rules that look at one row at a time. Each gives the live rows of one position that it rejects.
namespace fulmar::sql {

// Those whose time has a Key below `cutoff`.
catalog::RowSet FindExpired(const catalog::TableSnapshot& table, catalog::TabletPosition tablet, size_t time_column,
                            int64_t cutoff);

// Those that are `doomed` already, and those of the others for which keep_where is not true.
catalog::RowSet FindFilteredOut(duckdb::ClientContext& context, const catalog::TableSnapshot& table,
                                catalog::TabletPosition tablet, const TableRules& rules, const catalog::RowSet& doomed,
                                const table::Pace& pace);

}  // namespace fulmar::sql
