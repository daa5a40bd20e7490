#pragma once

#include "sql/rules/rule_progress.h"
#include "sql/rules/rule_session.h"
#include "sql/rules/table_rules.h"

namespace fulmar::sql {

// The work that takes a table's rules from one RuleProgress to the next. It keeps no snapshot.
struct RulePass {
  // The rows of one position, which start at `origin`.
  struct Source {
    catalog::RowAddress origin;
    // Otherwise only time has passed for it.
    bool is_new = false;
  };

  bool IsEmpty() const { return sources.empty() && newly_aged.empty(); }

  RuleProgress goal;
  std::vector<Source> sources;
  // For each tier, or for none: the Keys of the time column that have grown old enough for it.
  std::vector<format::Interval> newly_aged;
};

// Does no I/O. Unless it is to be exact, it lets rows be up to a hundredth of a rule's age overdue, and at most an
// hour, so that the same tablets are not read again for every few rows.
RulePass PlanRulePass(const catalog::TableSnapshot& table, const TableRules& rules, const RuleProgress& progress,
                      int64_t now, bool is_exact);

// Commits in many transactions. If it throws, the same pass can be run again. Rows that are moved while it runs may
// be missed, but are then in a tablet that is new to the next pass.
void RunRulePass(RuleSession& session, const TableRules& rules, const RulePass& pass, const table::Pace& pace);

}  // namespace fulmar::sql
