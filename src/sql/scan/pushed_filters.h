#pragma once

#include <duckdb/planner/filter/table_filter_functions.hpp>
#include <duckdb/planner/table_filter_set.hpp>
#include <optional>
#include <vector>

#include "sql/scan/scan_plan.h"

namespace fulmar::sql {

// The filters that DuckDB pushed into a scan, sorted by who applies them.
struct PushedFilters {
  // One that DuckDB must evaluate, on a chunk of that one column.
  struct Residual {
    // A position among the scan's columns.
    size_t column = 0;
    duckdb::LogicalType type;
    duckdb::unique_ptr<duckdb::Expression> predicate;
    // Whether it only saves work, as the Bloom filter of a join does.
    bool is_optional = false;
  };

  // The bound of a top-N above the scan, which tightens as the query runs.
  struct MovingBound {
    // The values that pass it now, or nothing while all do.
    std::optional<format::ValueSet> Current() const;

    engine::NodeId column = 0;
    duckdb::LogicalType type;
    duckdb::shared_ptr<duckdb::DynamicFilterData> data;
  };

  // Adds to `plan` what the native engine can apply, and keeps the rest. `columns` are the scan's.
  PushedFilters(duckdb::ClientContext& context, const duckdb::vector<duckdb::ColumnIndex>& columns,
                const duckdb::TableFilterSet* filters, ScanPlan& plan);

  // Those that are not optional come first.
  std::vector<Residual> residuals;
  std::optional<MovingBound> moving_bound;
};

}  // namespace fulmar::sql
