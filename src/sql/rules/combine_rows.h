#pragma once

#include <optional>

#include "format/value_set.h"
#include "sql/rules/rule_session.h"
#include "sql/rules/table_rules.h"

// The rules that turn a group of rows into one: keep_latest, aggregate and downsample.
namespace fulmar::sql {

// The column by whose values the work is divided, and confined to where rows have come. A group has one value in it,
// or one bucket. Nothing when the groups have no such column.
std::optional<size_t> RangeColumn(const catalog::TableDefinition& table, const TableRules& rules);

// Values of the RangeColumn, both included.
struct ValueRange {
  format::Key low;
  format::Key high;
};

// Each combines whole groups, a bounded number of rows in each transaction. With a tier, the range is of whole buckets.
void CombineRange(RuleSession& session, const TableRules& rules, const ValueRange& range, const DownsampleTier* tier);
// The rows that have NULL in the RangeColumn, or all if there is none.
void CombineRest(RuleSession& session, const TableRules& rules);

}  // namespace fulmar::sql
