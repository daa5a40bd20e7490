#include "sql/rollups/key_mapper.h"

#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "sql/scan/value_tests.h"

namespace fulmar::sql::rollups {

using duckdb::Expression;
using duckdb::ExpressionIterator;

bool OnlyCompares(const Expression& expression) {
  using enum duckdb::ExpressionType;
  const duckdb::ExpressionType type = expression.GetExpressionType();
  return duckdb::BoundComparisonExpression::IsComparison(expression) || type == COMPARE_IN || type == COMPARE_NOT_IN ||
         type == OPERATOR_IS_NULL || type == OPERATOR_IS_NOT_NULL;
}

KeyMapper::KeyMapper(duckdb::ClientContext& context, const Shape& shape)
    : context_(context), shape_(shape), dialect_(Dialect::Of(context)) {
  if (dialect_.other_settings != shape.dialect.other_settings) {
    throw Mismatch("the session has changed how values are compared, sorted or divided");
  }
}

bool KeyMapper::MeansTheSame(const Expression& expression) const {
  return dialect_.HasSameZone(shape_.dialect) || !DependsOnTimeZone(expression);
}

ExpressionPointer KeyMapper::Map(const Expression& expression, bool is_compared) const {
  ExpressionPointer copy = expression.Copy();
  MapInPlace(copy, is_compared);
  return copy;
}

void KeyMapper::MapInPlace(ExpressionPointer& expression, bool is_compared) const {
  if (ExpressionPointer unit = TryUnit(*expression, is_compared)) {
    expression = std::move(unit);
    return;
  }
  if (IndexIn(Source::kTable, *expression)) {
    const bool is_zoned = expression->GetReturnType() == duckdb::LogicalType::TIMESTAMP_TZ;
    if (is_zoned && !dialect_.HasSameZone(shape_.dialect)) {
      throw Mismatch("its keys, which are for the time zone {}, don't give what the query needs of {}",
                     shape_.dialect.time_zone, expression->ToString());
    }
    throw Mismatch("its keys don't give what the query needs of {}", expression->ToString());
  }
  const bool compares = OnlyCompares(*expression);
  ExpressionIterator::EnumerateChildren(*expression, [&](ExpressionPointer& child) { MapInPlace(child, compares); });
}

ExpressionPointer KeyMapper::TryUnit(const Expression& expression, bool is_compared) const {
  if (expression.GetReturnType().IsFloating() && !is_compared) return nullptr;
  for (size_t key = 0; key < shape_.keys.size(); ++key) {
    if (shape_.keys[key]->Equals(expression) && MeansTheSame(expression)) return shape_.Column(key);
  }
  const std::optional<TimeFunction> function = TimeFunction::Of(expression, IsUtc());
  if (!function) return nullptr;
  const Expression& moment = *ArgumentsOf(expression)[function->argument];
  for (size_t key = 0; key < shape_.keys.size(); ++key) {
    const std::optional<TimeFunction>& buckets = shape_.buckets[key];
    if (!buckets || !HasBucketsOf(key, moment) || buckets->is_local != function->is_local ||
        !buckets->grain.Refines(function->grain)) {
      continue;
    }
    ExpressionPointer coarser = expression.Copy();
    coarser->Cast<duckdb::BoundFunctionExpression>().GetChildrenMutable()[function->argument] =
        duckdb::BoundCastExpression::AddCastToType(context_, shape_.Column(key), moment.GetReturnType());
    return coarser;
  }
  return nullptr;
}

bool KeyMapper::KnowsColumnsOf(const Expression& expression) const {
  if (TryUnit(expression, /*is_compared=*/true)) return true;
  bool knows = !IndexIn(Source::kTable, expression);
  ExpressionIterator::EnumerateChildren(expression,
                                        [&](const Expression& child) { knows = knows && KnowsColumnsOf(child); });
  return knows;
}

// For a key that has buckets. Those of UTC suit any session, as long as their starts need no cast.
bool KeyMapper::HasBucketsOf(size_t key, const Expression& moment) const {
  const Expression& own = *shape_.keys[key];
  const TimeFunction& buckets = *shape_.buckets[key];
  if (!ArgumentsOf(own)[buckets.argument]->Equals(moment) || !MeansTheSame(moment)) return false;
  return MeansTheSame(own) || (!buckets.is_local && own.GetReturnType() == moment.GetReturnType());
}

std::optional<size_t> KeyMapper::BucketsToBound(const Expression& moment) const {
  if (KnowsColumnsOf(moment)) return std::nullopt;
  std::optional<size_t> finest;
  const Grain* finest_grain = nullptr;
  for (size_t key = 0; key < shape_.keys.size(); ++key) {
    const std::optional<TimeFunction>& buckets = shape_.buckets[key];
    if (!buckets || buckets->is_local || !HasBucketsOf(key, moment)) continue;
    if (finest_grain != nullptr && !buckets->grain.Refines(*finest_grain)) continue;
    finest = key;
    finest_grain = &buckets->grain;
  }
  return finest;
}

}  // namespace fulmar::sql::rollups
