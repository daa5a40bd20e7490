#pragma once

#include <duckdb/planner/operator/logical_get.hpp>
#include <optional>
#include <vector>

#include "catalog/table_snapshot.h"
#include "cluster/placement.h"

// What a root can learn from the scans of Fulmar's tables in a plan, and what it can tell them.
namespace fulmar::sql::distributed {

const catalog::TableSnapshot& TableOf(duckdb::LogicalGet& get);

// What the scan's filters say of the tablets that it needs.
std::vector<catalog::Condition> ConditionsOf(duckdb::ClientContext& context, duckdb::LogicalGet& get);

// A column of a scan, whose type HasOrderedKeys. It points into a plan.
struct ScanColumn {
  // The one that a key over the plan's rows is a plain copy of, if leaving out rows of that scan only leaves out, or
  // makes NULL the key of, rows of the plan that have the same key.
  static std::optional<ScanColumn> Behind(duckdb::LogicalOperator& plan, const duckdb::Expression& key);

  const duckdb::LogicalType& Type() const { return get->GetColumnType(get->GetColumnIds()[index]); }
  // Whether the table's tablets are sorted by it first.
  bool IsSorted() const;
  format::ValueSet EveryValue() const;
  // For each server, values that include all that it has in this column.
  std::vector<format::ValueSet> ValuesByOwner(const std::vector<cluster::Member>& servers) const;

  // Both let the scan leave out other rows. The values are not NULL.
  void WantOnly(duckdb::vector<duckdb::Value> values) const;
  void WantBetween(const duckdb::Value& least, const duckdb::Value& greatest) const;

  duckdb::LogicalGet* get = nullptr;
  duckdb::ProjectionIndex index;
};

}  // namespace fulmar::sql::distributed
