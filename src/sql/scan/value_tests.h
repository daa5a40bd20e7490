#pragma once

#include <duckdb/planner/expression.hpp>
#include <functional>
#include <optional>

#include "format/value_set.h"

// Predicates that test one expression against constants: comparisons, BETWEEN, IN, IS NULL and prefixes.
namespace fulmar::sql {

// The expression that such a predicate tests, or null for any other predicate.
const duckdb::Expression* TestedExpression(const duckdb::Expression& predicate);

// Gives the Key of a constant that is not NULL, or nothing if it has none.
using KeyMaker = std::function<std::optional<format::Key>(const duckdb::Value&)>;

// The values of TestedExpression for which the predicate is TRUE or, when `negated`, FALSE. `like` is any key of
// theirs.
std::optional<format::ValueSet> AcceptedValues(const duckdb::Expression& predicate, bool negated,
                                               const format::Key& like, const KeyMaker& make_key);

// Null unless the expression is a constant.
const duckdb::Value* ConstantOf(const duckdb::Expression& expression);

// Whether the expression calls the built-in function of that name with that many arguments.
bool IsCall(const duckdb::Expression& expression, const char* name, size_t arguments);

// The arguments of a function, an operator or a conjunction; none for other expressions.
const duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& ArgumentsOf(const duckdb::Expression& expression);

}  // namespace fulmar::sql
