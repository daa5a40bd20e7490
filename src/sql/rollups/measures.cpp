#include "sql/rollups/measures.h"

#include <algorithm>
#include <duckdb/function/builtin_function_lookup.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/function/scalar/generic_common.hpp>
#include <duckdb/planner/expression/list.hpp>

#include "sql/native/aggregate_lowering.h"
#include "sql/rollups/merge_functions.h"
#include "sql/served/translator.h"
#include "sql/types.h"

namespace fulmar::sql::rollups {
namespace {

using duckdb::Expression;
using duckdb::LogicalType;

constexpr uint8_t kNarrowDigits = 18;
// With more, 64 bits would often be too few for the sum of a tablet.
constexpr uint8_t kMostNarrowScale = 6;

bool IsNamed(const Call& call, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return call.Function().GetName() == name; });
}

bool IsSketch(const Call& call) { return IsNamed(call, {"approx_count_distinct", "approx_quantile"}); }

bool IsMean(const Call& call) { return IsNamed(call, {"avg", "mean"}); }

bool MergesItself(const Call& call) {
  return IsNamed(call, {"min", "max", "bool_and", "bool_or", "bit_and", "bit_or"});
}

ExpressionPointer CopyOfFilter(const Call& call) { return call.GetFilter() ? call.GetFilter()->Copy() : nullptr; }

// The binder widens an integer to suit each function, which changes neither a sum nor a count.
const Expression& ArgumentOf(const Call& measure) {
  const Expression* argument = measure.GetChildren()[0].get();
  if (!IsCount(measure) && !IsNamed(measure, {"sum"})) return *argument;
  while (const Expression* narrow = served::WidenedBy(*argument)) argument = narrow;
  return *argument;
}

}  // namespace

bool IsCount(const Call& call) { return IsNamed(call, {"count", "count_star"}); }

bool IgnoresRepeats(const Call& call) {
  return IsPlainCall(call) ? MergesItself(call) || IsNamed(call, {"approx_count_distinct"})
                           : call.IsDistinct() && !call.GetOrderBys() && IsNamed(call, {"count", "sum", "avg"});
}

ExpressionPointer MakeCall(duckdb::ClientContext& context, const duckdb::Identifier& name, Expressions arguments,
                           ExpressionPointer filter) {
  duckdb::vector<LogicalType> types;
  for (const ExpressionPointer& argument : arguments) types.push_back(argument->GetReturnType());
  return duckdb::FunctionBinder(context).BindAggregateFunction(
      duckdb::GetBuiltinAggregateFunction(context, name, types), std::move(arguments), std::move(filter));
}

Expressions MeasuresOf(duckdb::ClientContext& context, const Call& call) {
  if (call.IsDistinct() || call.GetOrderBys() || call.GetReturnType().IsAggregateState()) return {};
  if (IsSketch(call)) {
    return ListOf(duckdb::ExportAggregateFunction::Bind(duckdb::unique_ptr_cast<Expression, Call>(call.Copy())));
  }
  if (!IsPlainCall(call) || !HasOrderedKeys(call.GetReturnType())) return {};
  if (IsCount(call) || MergesItself(call) || IsNamed(call, {"sum"})) return ListOf(call.Copy());
  if (!IsMean(call) || call.GetReturnType() != LogicalType::DOUBLE) return {};
  return ListOf(MakeCall(context, "sum", CopyAll(call.GetChildren()), CopyOfFilter(call)),
                MakeCall(context, "count", CopyAll(call.GetChildren()), CopyOfFilter(call)));
}

ExpressionPointer ResultOf(duckdb::ClientContext& context, const Call& call, Expressions merged) {
  if (IsSketch(call)) return duckdb::BindBuiltinScalarExpression(context, "finalize", std::move(merged));
  if (!IsMean(call)) return std::move(merged.front());
  merged.push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(
      duckdb::Value::Numeric(call.GetChildren()[0]->GetReturnType(), 0)));
  return duckdb::BindBuiltinScalarExpression(context, kMean, std::move(merged));
}

// A sketch of quantiles is the same whichever of them is asked for.
bool IsSameMeasure(const Call& one, const Call& other) {
  if (one.Function().GetName() != other.Function().GetName() || !Expression::Equals(one.GetFilter(), other.GetFilter()))
    return false;
  if (one.GetChildren().empty() || other.GetChildren().empty()) {
    return one.GetChildren().size() == other.GetChildren().size();
  }
  return ArgumentOf(one).Equals(ArgumentOf(other)) && (IsSketch(one) || one.GetReturnType() == other.GetReturnType());
}

LogicalType StoredType(const Call& measure) {
  const LogicalType& type = measure.GetReturnType();
  if (IsSketch(measure)) return LogicalType::STRUCT(duckdb::StructType::GetChildTypes(type));
  if (!IsNamed(measure, {"sum"}) || type == LogicalType::DOUBLE ||
      measure.GetChildren()[0]->GetReturnType().InternalType() == duckdb::PhysicalType::INT128) {
    return type;
  }
  if (type == LogicalType::HUGEINT) return LogicalType::BIGINT;
  const uint8_t scale = duckdb::DecimalType::GetScale(type);
  return scale <= kMostNarrowScale ? LogicalType::DECIMAL(kNarrowDigits, scale) : type;
}

ExpressionPointer Merge(duckdb::ClientContext& context, const Call& measure, ExpressionPointer values,
                        ExpressionPointer filter) {
  duckdb::Identifier name = IsCount(measure) ? kSumOfCounts : measure.Function().GetName();
  if (IsSketch(measure)) {
    name = "combine_aggr";
    values = duckdb::BoundCastExpression::AddCastToType(context, std::move(values), measure.GetReturnType());
  }
  ExpressionPointer merged = MakeCall(context, name, ListOf(std::move(values)), std::move(filter));
  if (merged->GetReturnType() != measure.GetReturnType()) {
    throw Mismatch("merging {} would change its type", measure.ToString());
  }
  return merged;
}

}  // namespace fulmar::sql::rollups
