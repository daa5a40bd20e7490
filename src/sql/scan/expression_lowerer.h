#pragma once

#include <duckdb/planner/column_binding_map.hpp>
#include <duckdb/planner/expression.hpp>
#include <map>
#include <optional>
#include <utility>

#include "engine/program.h"

namespace fulmar::sql {

// Translates DuckDB's expressions into a program, where the native engine gives exactly DuckDB's result on every row
// of the snapshot; a method returns nothing otherwise. A BoundReferenceExpression stands for the table's column at its
// index. The program, and each expression that it is given, must outlive it. Not thread-safe.
class ExpressionLowerer {
 public:
  using Lowered = std::optional<engine::NodeId>;

  explicit ExpressionLowerer(engine::Program& program) : program_(program) {}

  // Makes references to `binding` stand for `expression`.
  void Define(duckdb::ColumnBinding binding, const duckdb::Expression& expression) {
    definitions_[binding] = &expression;
  }
  // Follows such references to what they stand for.
  const duckdb::Expression& Resolve(const duckdb::Expression& expression) const;

  Lowered Value(const duckdb::Expression& expression);
  // Holds where the expression is TRUE or, when `negated`, FALSE.
  Lowered Predicate(const duckdb::Expression& expression, bool negated = false);

 private:
  Lowered LowerValue(const duckdb::Expression& expression);
  Lowered Column(const duckdb::Expression& reference);
  Lowered Constant(const duckdb::Value& value);
  Lowered Case(const duckdb::Expression& expression);
  Lowered Coalesce(const duckdb::Expression& expression);
  Lowered Boolean(const duckdb::Expression& predicate);
  Lowered Cast(const duckdb::Expression& from, const duckdb::LogicalType& to);
  Lowered Arithmetic(const duckdb::Expression& call);

  Lowered Days(const duckdb::Expression& moment);
  Lowered Microseconds(const duckdb::Expression& moment);
  Lowered DatePart(const std::string& part, const duckdb::Expression& moment);
  Lowered DateTrunc(const std::string& part, const duckdb::Expression& moment);
  Lowered TimeBucket(const duckdb::Value& width, const duckdb::Expression& moment);
  Lowered TimeFunction(const duckdb::Expression& call);

  Lowered LowerPredicate(const duckdb::Expression& expression, bool negated);
  Lowered Conjunction(const duckdb::Expression& expression, bool negated);
  Lowered Test(const duckdb::Expression& predicate, const duckdb::Expression& tested, bool negated);
  Lowered Comparison(duckdb::ExpressionType type, const duckdb::Expression& left, const duckdb::Expression& right,
                     bool negated);
  Lowered Like(const duckdb::Expression& call, bool negated);

  // Nothing if an input is.
  Lowered Apply(engine::Operation operation, std::initializer_list<Lowered> inputs);
  Lowered ApplyConstant(engine::Operation operation, Lowered value, int64_t constant);
  // Nothing unless the value is an integer that always lies in `range`.
  Lowered Within(Lowered value, engine::Interval range) const;

  engine::Program& program_;
  duckdb::column_binding_map_t<const duckdb::Expression*> definitions_;
  // Definitions are shared, so without these the work could double at each level.
  std::map<const duckdb::Expression*, Lowered> values_;
  std::map<std::pair<const duckdb::Expression*, bool>, Lowered> predicates_;
};

// Whether the expression is built as a predicate is, rather than being a boolean column, constant or CASE.
bool HasPredicateForm(const duckdb::Expression& expression);

// The value of an integer or decimal constant without its scale, if it fits in 64 bits.
std::optional<int64_t> IntegerOf(const duckdb::Value& value);

}  // namespace fulmar::sql
