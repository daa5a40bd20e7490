#pragma once

#include <duckdb/planner/expression.hpp>
#include <memory>
#include <vector>

#include "sql/served/run.h"

namespace fulmar::sql::served {

using ExpressionPointer = duckdb::unique_ptr<duckdb::Expression>;

// An expression that DuckDB's scalar code works out for a few rows, in some microseconds. Thread-safe.
struct Formula {
  struct Input {
    Register source = 0;
    duckdb::LogicalType type;
    bool is_repeated = false;  // Whether its one value stands in every row.
  };

  // Appends the result for each of the inputs' first `rows`.
  void Evaluate(Run& run, size_t rows, format::Column& out) const;

  // A BoundReferenceExpression stands for the input at its index.
  ExpressionPointer expression;
  std::vector<Input> inputs;
};

// Declines an expression that may change between executions, or take long over one row.
void CheckFormula(const duckdb::Expression& expression);

// Adds a column to the current rows.
std::unique_ptr<Step> MakeComputeStep(Formula formula, Register target);
// Keeps the rows for which the predicate is TRUE. It overwrites the register.
std::unique_ptr<Step> MakeFilterStep(Formula predicate, Register scratch);
// Fills a scalar register, with as many values as the formula's first input has. Declines a NULL.
std::unique_ptr<Step> MakeScalarStep(Formula formula, Register target);

}  // namespace fulmar::sql::served
