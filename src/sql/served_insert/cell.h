#pragma once

#include <cstddef>
#include <duckdb/common/types.hpp>
#include <memory>
#include <vector>

#include "format/column.h"
#include "sql/served_insert/computation.h"
#include "sql/served_insert/direct_copy.h"
#include "sql/served_insert/operands.h"

namespace fulmar::sql {

// What one expression of an INSERT puts in its column. Immutable and thread-safe.
struct Cell {
  // Its value is the first of these three that it has. A constant is one row, and is not cast.
  std::shared_ptr<const format::Column> constant;
  std::shared_ptr<const Computation> computation;
  size_t operand = 0;

  // The value is cast to each of these in turn.
  std::vector<duckdb::LogicalType> casts;
  // Set if the value is then a list with an element for each row. It is the type of the column.
  duckdb::LogicalType element_target;
  // For an operand, or for its elements.
  DirectCopy direct;

  bool IsUnnested() const { return element_target.id() != duckdb::LogicalTypeId::INVALID; }
};

// Fills columns for one run. Each function throws if a value can't be computed or cast, and returns false instead of
// asking DuckDB for more values than its allowance, which SIZE_MAX lifts.
class CellWriter {
 public:
  CellWriter(const Operands& operands, size_t allowance) : operands_(operands), allowance_(allowance) {}

  bool Append(const Cell& cell, format::Column& target);
  // The target is empty.
  bool AppendElements(const Cell& cell, format::Column& target);

  bool Spend(size_t values);

 private:
  duckdb::Value ValueOf(const Cell& cell) const;

  const Operands& operands_;
  size_t allowance_;
};

}  // namespace fulmar::sql
