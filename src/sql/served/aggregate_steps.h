#pragma once

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <memory>
#include <optional>
#include <vector>

#include "sql/served/table_steps.h"

// The steps whose rows are groups, in no particular order.
namespace fulmar::sql::served {

// Groups a table's rows in the native engine. Expressions are as in a Condition.
struct ScanAggregation {
  // Whether the engine could do so on this snapshot.
  bool IsPossible(std::shared_ptr<const catalog::TableSnapshot> table) const;

  std::vector<ExpressionPointer> keys;
  std::vector<ExpressionPointer> calls;
  // For the keys, and then for the calls.
  std::vector<Register> targets;

  // Set if the steps after it need only the first groups, in an order that starts with one of the calls.
  struct First {
    size_t call = 0;
    bool descending = false;
    RowLimit count;
  };
  std::optional<First> first;
};

std::unique_ptr<Step> MakeScanAggregateStep(TableFilter filter, ScanAggregation aggregation);

// Groups the current rows.
struct RowAggregation {
  struct Call {
    enum class Function : uint8_t { kCount, kSumOfCounts, kSum, kAverage, kMinimum, kMaximum, kIncrease, kRate };

    // Sets all but the registers. Declines an aggregate that it can't match.
    static Call Of(const duckdb::BoundAggregateExpression& call);

    Function function = Function::kCount;
    duckdb::LogicalType argument_type;
    format::Kind result_kind = format::Kind::kInteger;
    std::optional<Register> argument;
    // A second argument: the time of a counter, or what arg_min and arg_max compare in place of the first.
    std::optional<Register> order;
    // As in arg_max_null, which passes over a row only for a NULL in its order.
    bool keeps_null = false;
    std::optional<Register> filter;
  };

  std::vector<Register> keys;  // Integers or bytes, that are equal only if their values are.
  std::vector<Call> calls;
  std::vector<Register> targets;
};

std::unique_ptr<Step> MakeRowAggregateStep(RowAggregation aggregation);

}  // namespace fulmar::sql::served
