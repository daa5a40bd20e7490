#pragma once

#include <duckdb/planner/operator/list.hpp>
#include <map>
#include <optional>
#include <vector>

#include "sql/served/aggregate_steps.h"
#include "sql/served/planner.h"
#include "sql/served/table_planner.h"

namespace fulmar::sql::served {

// What is behind PlanSteps. It walks down a plan with the conjuncts that hold of an operator's rows, applies each as
// low as it can, and adds steps on the way back up. Projections add none: their expressions are computed where they
// are used.
class StepPlanner {
 public:
  using Operator = duckdb::LogicalOperator;

  StepPlanner(duckdb::ClientContext& context, const catalog::Snapshot& snapshot, std::span<const Argument> arguments)
      : snapshot_(snapshot), translator_(context, arguments) {}

  Steps Plan(Operator& root) &&;

 private:
  // A scan that is not yet a step, since what follows may become part of it.
  struct OpenScan {
    TablePlanner* table = nullptr;
    TableFilter filter;
    // At most one of these is set.
    FirstRows first;
    std::optional<ScanAggregation> aggregation;
  };

  // Tells the translator what an operator's columns are, and those of all below it.
  void Define(Operator& operation);
  std::vector<Register> RegistersOf(Operator& operation) const;
  std::vector<ExpressionPointer> OutputsOf(Operator& operation);
  // Whether the expression reads no column from outside the operator.
  bool ReadsOnly(const duckdb::Expression& expression, Operator& operation) const;
  void AddConjuncts(const duckdb::Expression& predicate, Conjuncts& conjuncts);

  void PlanOperator(Operator& operation, Conjuncts conjuncts);
  void PlanTable(TablePlanner& table, Conjuncts conjuncts);
  void PlanOrder(Operator& operation, RowLimit count, Conjuncts conjuncts);
  void CutScan(const std::vector<FirstRows::Key>& order, const RowLimit& count);
  void PlanLimit(duckdb::LogicalLimit& limit, const Conjuncts& conjuncts);
  void PlanUnion(duckdb::LogicalSetOperation& operation, const Conjuncts& conjuncts);
  void PlanAggregate(duckdb::LogicalAggregate& aggregate, Conjuncts conjuncts);
  bool TryScanAggregate(const std::vector<ExpressionPointer>& keys, const std::vector<ExpressionPointer>& calls,
                        const std::vector<Register>& targets);

  // These are in plan_join.cpp.
  struct JoinSides;
  void PlanJoin(Operator& join, Conjuncts conjuncts);
  std::optional<JoinSides> FindSides(Operator& driver, Operator& keyed, const Conjuncts& conjuncts);
  void PlanInnerJoin(JoinSides sides, Conjuncts conjuncts);
  void PlanLeftJoin(JoinSides sides, Conjuncts on, Conjuncts conjuncts);
  KeyJoin MakeJoin(const JoinSides& sides);

  void Add(std::unique_ptr<Step> step);
  void CloseScan();
  void AddFilters(const Conjuncts& conjuncts);
  // The register that has the expression's value in each of the current rows.
  Register Compute(const duckdb::Expression& expression);

  const catalog::Snapshot& snapshot_;
  Translator translator_;
  std::map<const Operator*, TablePlanner> tables_;
  // The first register of each operator and those below it, and the one after their last.
  std::map<const Operator*, std::pair<Register, Register>> ranges_;
  std::optional<OpenScan> open_scan_;
  std::vector<std::unique_ptr<Step>> steps_;
};

}  // namespace fulmar::sql::served
