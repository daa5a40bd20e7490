#pragma once

#include <duckdb/planner/column_binding_map.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <map>
#include <optional>

#include "format/block.h"

namespace fulmar::sql {

// Estimates the rows of trees of scans and inner joins. DuckDB takes any filter but an equality to keep a fifth of a
// table, and takes two keys to have the same values. This samples the filters, and sees how far the keys' ranges
// overlap. Not thread-safe.
class RowEstimates {
 public:
  explicit RowEstimates(duckdb::ClientContext& context) : context_(context) {}

  // Nothing if the tree has another operator, or a filter that the native engine can't apply.
  std::optional<double> Of(duckdb::LogicalOperator& operation);

 private:
  // Of a column in its table, before any filter.
  struct Values {
    double table_rows = 0;
    double distinct = 0;
    // Empty unless it is an integer.
    format::Interval range;
  };

  std::optional<double> Estimate(duckdb::LogicalOperator& operation);
  std::optional<double> OfScan(duckdb::LogicalGet& get);
  std::optional<double> OfJoin(duckdb::LogicalComparisonJoin& join);
  std::optional<Values> ValuesOf(const duckdb::Expression& expression) const;

  duckdb::ClientContext& context_;
  std::map<const duckdb::LogicalOperator*, std::optional<double>> rows_;
  duckdb::column_binding_map_t<Values> columns_;
};

}  // namespace fulmar::sql
