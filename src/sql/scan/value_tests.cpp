#include "sql/scan/value_tests.h"

#include <algorithm>
#include <duckdb/planner/expression/bound_between_expression.hpp>
#include <duckdb/planner/expression/list.hpp>

#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionType;
using format::Key;
using format::ValueSet;

// What a predicate gives: TRUE for `values`, and for the others FALSE, or NULL if `others_are_unknown`.
struct Outcomes {
  ValueSet values;
  bool others_are_unknown = false;
  // Otherwise NULL gives NULL.
  bool decides_null = false;
};

bool IsNullTest(ExpressionType type) {
  return type == ExpressionType::OPERATOR_IS_NULL || type == ExpressionType::OPERATOR_IS_NOT_NULL;
}

// These are worked out as the negations of their opposites.
bool IsNegative(ExpressionType type) {
  return type == ExpressionType::OPERATOR_IS_NOT_NULL || type == ExpressionType::COMPARE_NOT_IN ||
         type == ExpressionType::COMPARE_NOTEQUAL || type == ExpressionType::COMPARE_DISTINCT_FROM;
}

bool IsList(ExpressionType type) {
  return type == ExpressionType::COMPARE_IN || type == ExpressionType::COMPARE_NOT_IN;
}

Outcomes Compare(ExpressionType comparison, const Key& key) {
  using enum ExpressionType;
  switch (comparison) {
    case COMPARE_LESSTHAN:
    case COMPARE_LESSTHANOREQUALTO:
      return {ValueSet::Below(key, comparison == COMPARE_LESSTHANOREQUALTO)};
    case COMPARE_GREATERTHAN:
    case COMPARE_GREATERTHANOREQUALTO:
      return {ValueSet::Above(key, comparison == COMPARE_GREATERTHANOREQUALTO)};
    default:
      return {.values = ValueSet::Equal(key),
              .decides_null = comparison == COMPARE_DISTINCT_FROM || comparison == COMPARE_NOT_DISTINCT_FROM};
  }
}

std::optional<Outcomes> OutcomesOf(const Expression& predicate, const KeyMaker& make_key) {
  const ExpressionType type = predicate.GetExpressionType();
  if (IsNullTest(type)) return Outcomes{.values = {.accepts_null = true}, .decides_null = true};

  std::vector<Key> keys;
  bool has_null = false;
  for (const auto& argument : ArgumentsOf(predicate)) {
    const duckdb::Value* constant = ConstantOf(*argument);
    if (constant == nullptr) continue;
    has_null |= constant->IsNull();
    if (constant->IsNull()) continue;
    auto key = make_key(*constant);
    if (!key) return std::nullopt;
    keys.push_back(std::move(*key));
  }
  if (IsList(type)) return Outcomes{.values = ValueSet::AnyOf(std::move(keys)), .others_are_unknown = has_null};
  if (has_null) return std::nullopt;
  if (type == ExpressionType::COMPARE_BETWEEN) {
    const auto& between = predicate.Cast<duckdb::BoundFunctionExpression>();
    return Outcomes{ValueSet::Above(keys[0], duckdb::BoundBetweenExpression::LowerInclusive(between))
                        .Intersect(ValueSet::Below(keys[1], duckdb::BoundBetweenExpression::UpperInclusive(between)))};
  }
  if (!duckdb::BoundComparisonExpression::IsComparison(predicate)) {
    return Outcomes{ValueSet::WithPrefix(std::get<std::string>(keys[0]))};
  }
  return Compare(ConstantOf(*ArgumentsOf(predicate)[0]) != nullptr ? duckdb::FlipComparisonExpression(type) : type,
                 keys[0]);
}

}  // namespace

const duckdb::Value* ConstantOf(const Expression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::BOUND_CONSTANT) return nullptr;
  return &expression.Cast<duckdb::BoundConstantExpression>().GetValue();
}

const duckdb::vector<duckdb::unique_ptr<Expression>>& ArgumentsOf(const Expression& expression) {
  static const duckdb::vector<duckdb::unique_ptr<Expression>> kNone;
  switch (expression.GetExpressionClass()) {
    case ExpressionClass::BOUND_FUNCTION:
      return expression.Cast<duckdb::BoundFunctionExpression>().GetChildren();
    case ExpressionClass::BOUND_OPERATOR:
      return expression.Cast<duckdb::BoundOperatorExpression>().GetChildren();
    case ExpressionClass::BOUND_CONJUNCTION:
      return expression.Cast<duckdb::BoundConjunctionExpression>().GetChildren();
    default:
      return kNone;
  }
}

bool IsCall(const Expression& expression, const char* name, size_t arguments) {
  return expression.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION &&
         ArgumentsOf(expression).size() == arguments &&
         expression.Cast<duckdb::BoundFunctionExpression>().Function().GetName() == name;
}

const Expression* TestedExpression(const Expression& predicate) {
  const ExpressionType type = predicate.GetExpressionType();
  const bool is_comparison = duckdb::BoundComparisonExpression::IsComparison(predicate);
  const bool is_prefix = IsCall(predicate, "prefix", 2) || IsCall(predicate, "starts_with", 2);
  if (!is_comparison && !is_prefix && !IsNullTest(type) && !IsList(type) && type != ExpressionType::COMPARE_BETWEEN) {
    return nullptr;
  }
  const auto& arguments = ArgumentsOf(predicate);
  const Expression& tested = *arguments[is_comparison && ConstantOf(*arguments[0]) != nullptr ? 1 : 0];
  const bool against_constants = std::ranges::all_of(arguments, [&](const auto& argument) {
    return argument.get() == &tested ||
           (ConstantOf(*argument) != nullptr && argument->GetReturnType() == tested.GetReturnType());
  });
  return against_constants && ConstantOf(tested) == nullptr && HasOrderedKeys(tested.GetReturnType()) ? &tested
                                                                                                      : nullptr;
}

std::optional<ValueSet> AcceptedValues(const Expression& predicate, bool negated, const Key& like,
                                       const KeyMaker& make_key) {
  std::optional<Outcomes> outcomes = OutcomesOf(predicate, make_key);
  if (!outcomes) return std::nullopt;
  if (negated == IsNegative(predicate.GetExpressionType())) return std::move(outcomes->values);
  if (outcomes->others_are_unknown) return ValueSet{};
  ValueSet others = outcomes->values.Complement(like);
  others.accepts_null = outcomes->decides_null && !outcomes->values.accepts_null;
  return others;
}

}  // namespace fulmar::sql
