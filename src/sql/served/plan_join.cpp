// The part of StepPlanner for joins. One side drives, and each of its rows finds at most one row of the other's table.

#include <duckdb/planner/expression/list.hpp>

#include "sql/scan/value_tests.h"
#include "sql/served/step_planner.h"

namespace fulmar::sql::served {
namespace {

using duckdb::Expression;
using duckdb::JoinType;
using duckdb::LogicalOperatorType;

// Moves the conjuncts of which `test` holds to the end of `taken`.
template <typename Test>
void MoveIf(Conjuncts& conjuncts, Conjuncts& taken, Test test) {
  for (ExpressionPointer& conjunct : conjuncts) {
    if (test(*conjunct)) taken.push_back(std::move(conjunct));
  }
  std::erase(conjuncts, nullptr);
}

}  // namespace

struct StepPlanner::JoinSides {
  bool IsKeyEquality(const Expression& conjunct) const { return std::ranges::count(equalities, &conjunct) > 0; }

  Operator* driver = nullptr;
  Operator* keyed = nullptr;
  TablePlanner* table = nullptr;
  // The keyed side's own, and whether it computes any of its columns.
  Conjuncts filters;
  bool computes = false;
  // For each column of the key: its register, the conjunct that matches it, and the driver's side of that.
  std::vector<Register> key;
  std::vector<const Expression*> equalities;
  std::vector<const Expression*> values;
};

void StepPlanner::PlanJoin(Operator& join, Conjuncts conjuncts) {
  JoinType type = JoinType::INNER;
  Conjuncts on;
  if (join.type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN) {
    type = join.Cast<duckdb::LogicalComparisonJoin>().join_type;
    for (const duckdb::JoinCondition& condition : join.Cast<duckdb::LogicalComparisonJoin>().conditions) {
      AddConjuncts(*duckdb::JoinCondition::CreateExpression(condition.Copy()), on);
    }
  }
  Operator& left = *join.children[0];
  Operator& right = *join.children[1];
  if (type == JoinType::LEFT || type == JoinType::RIGHT) {
    auto sides = type == JoinType::LEFT ? FindSides(left, right, on) : FindSides(right, left, on);
    if (sides) return PlanLeftJoin(std::move(*sides), std::move(on), std::move(conjuncts));
  } else if (type == JoinType::INNER) {
    std::ranges::move(on, std::back_inserter(conjuncts));
    auto sides = FindSides(left, right, conjuncts);
    // If either could drive, the one that is filtered should.
    if (!sides || std::ranges::none_of(conjuncts, [&](const auto& conjunct) { return ReadsOnly(*conjunct, left); })) {
      const auto is_right = [&](const auto& conjunct) { return ReadsOnly(*conjunct, right); };
      auto swapped = FindSides(right, left, conjuncts);
      if (swapped && (!sides || !sides->filters.empty() || std::ranges::any_of(conjuncts, is_right)))
        sides = std::move(swapped);
    }
    if (sides) return PlanInnerJoin(std::move(*sides), std::move(conjuncts));
  }
  Decline("it has a join that is not an inner or left one to a table's primary key");
}

std::optional<StepPlanner::JoinSides> StepPlanner::FindSides(Operator& driver, Operator& keyed,
                                                             const Conjuncts& conjuncts) {
  JoinSides sides{.driver = &driver, .keyed = &keyed};
  Operator* below = &keyed;
  for (; below->type != LogicalOperatorType::LOGICAL_GET; below = below->children[0].get()) {
    const bool is_filter = below->type == LogicalOperatorType::LOGICAL_FILTER;
    if (!is_filter && below->type != LogicalOperatorType::LOGICAL_PROJECTION) return std::nullopt;
    for (const ExpressionPointer& expression : below->expressions) {
      if (is_filter) AddConjuncts(*expression, sides.filters);
      sides.computes |= !is_filter && expression->GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF;
    }
  }
  sides.table = &tables_.at(below);
  sides.key = sides.table->KeyRegisters();
  for (const Register part : sides.key) {
    const auto matches = [&](const Expression& conjunct, size_t side) {
      if (conjunct.GetExpressionType() != duckdb::ExpressionType::COMPARE_EQUAL) return false;
      const Expression& own = *ArgumentsOf(conjunct)[side];
      const Expression& value = *ArgumentsOf(conjunct)[1 - side];
      if (AsRegister(WithoutIdleCasts(own)) != part || own.GetReturnType() != value.GetReturnType() ||
          !ReadsOnly(value, driver)) {
        return false;
      }
      sides.equalities.push_back(&conjunct);
      sides.values.push_back(&value);
      return true;
    };
    // A column of the driver is tried before a fixed value, which then only filters.
    const auto joins = [&](const auto& each) {
      return !ReadsOnly(*each, keyed) && (matches(*each, 0) || matches(*each, 1));
    };
    const auto fixes = [&](const auto& each) { return matches(*each, 0) || matches(*each, 1); };
    if (std::ranges::none_of(conjuncts, joins) && std::ranges::none_of(conjuncts, fixes) &&
        std::ranges::none_of(sides.filters, fixes)) {
      return std::nullopt;
    }
  }
  return sides.key.empty() ? std::nullopt : std::optional(std::move(sides));
}

void StepPlanner::PlanInnerJoin(JoinSides sides, Conjuncts conjuncts) {
  Conjuncts equalities;
  Conjuncts below;
  std::ranges::move(sides.filters, std::back_inserter(conjuncts));
  MoveIf(conjuncts, equalities, [&](const Expression& conjunct) { return sides.IsKeyEquality(conjunct); });
  // What is said of the key is as true of the driver's values for it.
  for (ExpressionPointer& conjunct : conjuncts) {
    conjunct = Replaced(*conjunct, [&](Register source, const duckdb::LogicalType& type) -> ExpressionPointer {
      const auto found = std::ranges::find(sides.key, source);
      if (found == sides.key.end() || type.IsFloating()) return nullptr;
      const Expression& value = *sides.values[found - sides.key.begin()];
      return value.GetReturnType() == type ? value.Copy() : nullptr;
    });
  }
  MoveIf(conjuncts, below, [&](const Expression& conjunct) { return ReadsOnly(conjunct, *sides.driver); });
  PlanOperator(*sides.driver, std::move(below));
  Add(MakeJoinStep(MakeJoin(sides)));
  AddFilters(conjuncts);
}

void StepPlanner::PlanLeftJoin(JoinSides sides, Conjuncts on, Conjuncts conjuncts) {
  // Computed after the join, such a column might not be NULL where no row matches.
  if (sides.computes) Decline("the right side of its left join computes a column");
  Conjuncts equalities;
  Conjuncts below;
  std::ranges::move(std::exchange(sides.filters, {}), std::back_inserter(on));
  MoveIf(on, equalities, [&](const Expression& conjunct) { return sides.IsKeyEquality(conjunct); });
  MoveIf(on, sides.filters, [&](const Expression& conjunct) { return ReadsOnly(conjunct, *sides.keyed); });
  if (!on.empty()) Decline("its left join has a further condition on the left side");
  MoveIf(conjuncts, below, [&](const Expression& conjunct) { return ReadsOnly(conjunct, *sides.driver); });
  PlanOperator(*sides.driver, std::move(below));

  KeyJoin join = MakeJoin(sides);
  join.is_left = true;
  join.scratch = translator_.AddRegister();
  if (!sides.filters.empty()) {
    ExpressionPointer all = std::move(sides.filters[0]);
    for (ExpressionPointer& filter : std::span(sides.filters).subspan(1)) {
      all = duckdb::make_uniq<duckdb::BoundConjunctionExpression>(duckdb::ExpressionType::CONJUNCTION_AND,
                                                                  std::move(all), std::move(filter));
    }
    join.condition = translator_.MakeFormula(*all);
  }
  Add(MakeJoinStep(std::move(join)));
  AddFilters(conjuncts);
}

KeyJoin StepPlanner::MakeJoin(const JoinSides& sides) {
  KeyJoin join{.table = sides.table->Id(), .columns = sides.table->Columns()};
  for (const Expression* value : sides.values) join.key.push_back(Compute(*value));
  return join;
}

}  // namespace fulmar::sql::served
