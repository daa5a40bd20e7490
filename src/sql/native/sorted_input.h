#pragma once

#include <duckdb/execution/operator/scan/physical_table_scan.hpp>
#include <functional>
#include <optional>

#include "format/column_reader.h"

namespace fulmar::sql {

// For an integer with no NULLs that a plain scan gives, and by which its table is sorted first: calls `visit` with that
// column of each tablet that the scan may read, which it opens. Returns false for any other column.
bool ForEachTabletOfSortKey(const duckdb::PhysicalTableScan& scan, size_t column,
                            const std::function<void(const format::ColumnReader&, bool is_sorted)>& visit);

// For such an integer that an operator gives straight from a large scan: a range that has the values of the buffer, and
// of all tablets that are out of order or overlap others. Nothing for any other column, or if that range is a large
// part of all.
std::optional<format::Interval> ScatteredValues(const duckdb::PhysicalOperator& operation, size_t column);

}  // namespace fulmar::sql
