#pragma once

#include <duckdb/planner/column_binding_map.hpp>
#include <duckdb/planner/expression.hpp>
#include <functional>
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

  // A list column, or a map, and the column of what membership in it looks at: its elements, or its keys.
  struct Members {
    engine::NodeId list = 0;
    engine::NodeId values = 0;
  };

  // What a test against constants looks at: a value of each row, or the value that a map has for one key.
  struct Subject {
    engine::NodeId value = 0;
    std::optional<engine::NodeId> map;
    // Holds in the map's entry for that key.
    engine::NodeId has_key = 0;
  };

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

  // For callers that bring their own constants. Each predicate is as Predicate gives it.
  std::optional<Subject> SubjectOf(const duckdb::Expression& expression);
  Lowered In(const Subject& subject, format::ValueSet values);
  Lowered Like(const Subject& subject, engine::LikePattern pattern, bool negated);
  std::optional<Members> MembersOf(const duckdb::Expression& list);
  Lowered HasMember(Members members, format::ValueSet values, bool negated);

  // From now on it lowers expressions for each element of the list, for which `binding` stands. Returns the list. Call
  // it at most once.
  Lowered Unnest(duckdb::ColumnBinding binding, const duckdb::Expression& list);

 private:
  Lowered LowerValue(const duckdb::Expression& expression);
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

  // A column, or a field at any depth, of any type.
  Lowered Stored(const duckdb::Expression& expression);
  Lowered StoredList(const duckdb::Expression& expression);
  Lowered ListFunction(const duckdb::Expression& call);
  Lowered ListAggregate(const duckdb::Expression& list, const std::string& name);
  Lowered ListPredicate(const duckdb::Expression& predicate, bool negated);
  Lowered ListComparison(const duckdb::Expression& call, bool negated);
  // The Key that a constant has among the values of a node.
  std::optional<format::Key> KeyFor(engine::NodeId value, const duckdb::Value& constant) const;
  // After Unnest: whether the expression is the same for all elements of a row, and must be repeated for each.
  bool NeedsRepeating(const duckdb::Expression& expression);
  Lowered Repeated(const std::function<Lowered()>& lower_for_rows);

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
  std::map<const duckdb::Expression*, bool> needs_repeating_;
  // Set while it lowers for elements.
  std::optional<std::pair<duckdb::ColumnBinding, engine::NodeId>> elements_;
};

// Whether the expression is built as a predicate is, rather than being a boolean column, constant or CASE.
bool HasPredicateForm(const duckdb::Expression& expression);

// Whether it asks if a list or a map, its first argument, has its second.
bool IsMembership(const duckdb::Expression& expression);
// Whether it is that, or another predicate on a list or a struct that the lowerer knows.
bool IsNestedTest(const duckdb::Expression& expression);

// Whether it is an integer or a decimal whose stored form is its value. UBIGINT's is not.
bool IsExactNumber(const duckdb::LogicalType& type);

// The value of an integer or decimal constant without its scale, if it fits in 64 bits.
std::optional<int64_t> IntegerOf(const duckdb::Value& value);

}  // namespace fulmar::sql
