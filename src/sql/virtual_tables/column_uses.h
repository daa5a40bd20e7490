#pragma once

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <optional>

#include "sql/virtual_tables/demand.h"
#include "sql/virtual_tables/time_use.h"

namespace fulmar::sql::virtual_tables {

// Adds to a mention's demand what its expressions need. The mention must outlive it.
class ColumnUses {
 public:
  ColumnUses(duckdb::ClientContext& context, Mention& mention);

  // `filters` says that it is a conjunct which all wanted rows meet.
  void Use(const duckdb::Expression& expression, bool filters = false);
  // `may_count` says that each row which the call sees stands for rows of the virtual table.
  Mention::Call UseCall(ExpressionPointer expression, bool may_count);
  // The first reason is kept.
  void RequireDetail(std::string reason);

 private:
  bool TryTest(const duckdb::Expression& predicate, bool filters);
  // Takes a metric, or a CASE that gives one or else nothing, as the argument of the metric's own aggregate.
  std::optional<size_t> TryMetric(const duckdb::Expression& argument, const duckdb::Identifier& function);
  std::optional<size_t> MetricIn(const duckdb::Expression& argument,
                                 std::vector<const duckdb::Expression*>& conditions) const;
  void AddColumn(size_t column);

  Mention& mention_;
  Demand& demand_;
  const Definition& definition_;
  std::optional<TimeReader> time_;
};

}  // namespace fulmar::sql::virtual_tables
