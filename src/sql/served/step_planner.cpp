#include "sql/served/step_planner.h"

#include <fmt/format.h>

#include <duckdb/planner/expression/list.hpp>

#include "sql/native/aggregate_lowering.h"
#include "sql/scan/value_tests.h"
#include "sql/served/row_steps.h"
#include "sql/types.h"

namespace fulmar::sql::served {
namespace {

using duckdb::Expression;
using duckdb::LogicalOperatorType;

// The expression with each of `registers` replaced by the value at its index.
ExpressionPointer WithValues(const Expression& expression, std::span<const Register> registers,
                             const std::vector<ExpressionPointer>& values) {
  return Replaced(expression, [&](Register source, const duckdb::LogicalType& /*type*/) -> ExpressionPointer {
    const auto found = std::ranges::find(registers, source);
    return found == registers.end() ? nullptr : values[found - registers.begin()]->Copy();
  });
}

void RequireOrderedKeys(const Expression& key) {
  if (HasOrderedKeys(key.GetReturnType())) return;
  Decline(fmt::format("it sorts or groups by a value of type {}", key.GetReturnType().ToString()));
}

// In UTC, a TIMESTAMPTZ is truncated as the TIMESTAMP with its number is, which the engine knows. The call that this
// leaves can be lowered, but no longer run by DuckDB.
void TreatAsTimestamp(Expression& key) {
  if (!IsCall(key, "date_trunc", 2)) return;
  Expression& moment = *ArgumentsOf(key)[1];
  if (!AsRegister(moment) || moment.GetReturnType().id() != duckdb::LogicalTypeId::TIMESTAMP_TZ) return;
  moment.SetReturnType(duckdb::LogicalType::TIMESTAMP);
  key.SetReturnType(duckdb::LogicalType::TIMESTAMP);
}

}  // namespace

Steps StepPlanner::Plan(Operator& root) && {
  root.ResolveOperatorTypes();
  Define(root);
  PlanOperator(root, {});
  Steps result;
  for (const ExpressionPointer& output : OutputsOf(root)) result.outputs.push_back(Compute(*output));
  CloseScan();
  for (auto& [get, table] : tables_) {
    table.DropUnusedColumns();
    result.tables.push_back(table.Id());
  }
  result.steps = translator_.TakeScalarSteps();
  std::ranges::move(steps_, std::back_inserter(result.steps));
  result.registers = translator_.RegisterCount();
  return result;
}

void StepPlanner::Define(Operator& operation) {
  const Register first = translator_.RegisterCount();
  for (const auto& child : operation.children) Define(*child);
  const auto bindings = operation.GetColumnBindings();
  if (operation.type == LogicalOperatorType::LOGICAL_GET) {
    tables_.try_emplace(&operation, translator_, operation.Cast<duckdb::LogicalGet>(), snapshot_);
  } else if (operation.type == LogicalOperatorType::LOGICAL_PROJECTION) {
    for (size_t i = 0; i < bindings.size(); ++i) {
      // Even one that nothing uses may be there for its effect.
      if (operation.expressions[i]->IsVolatile()) Decline("it calls a volatile function");
      translator_.Define(bindings[i], *operation.expressions[i]);
    }
  } else if (operation.type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY ||
             operation.type == LogicalOperatorType::LOGICAL_UNION) {
    for (const duckdb::ColumnBinding binding : bindings) translator_.Define(binding, translator_.AddRegister());
  }
  ranges_[&operation] = {first, translator_.RegisterCount()};
}

std::vector<Register> StepPlanner::RegistersOf(Operator& operation) const {
  std::vector<Register> registers;
  for (const duckdb::ColumnBinding binding : operation.GetColumnBindings()) {
    registers.push_back(translator_.RegisterOf(binding));
  }
  return registers;
}

std::vector<ExpressionPointer> StepPlanner::OutputsOf(Operator& operation) {
  std::vector<ExpressionPointer> outputs;
  for (const duckdb::ColumnBinding binding : operation.GetColumnBindings()) {
    outputs.push_back(translator_.Translate(binding, operation.types.at(outputs.size())));
  }
  return outputs;
}

bool StepPlanner::ReadsOnly(const Expression& expression, Operator& operation) const {
  const auto [first, end] = ranges_.at(&operation);
  return std::ranges::all_of(translator_.ColumnsOf(expression),
                             [&](Register read) { return read >= first && read < end; });
}

void StepPlanner::AddConjuncts(const Expression& predicate, Conjuncts& conjuncts) {
  if (predicate.GetExpressionType() == duckdb::ExpressionType::CONJUNCTION_AND) {
    for (const ExpressionPointer& part : ArgumentsOf(predicate)) AddConjuncts(*part, conjuncts);
    return;
  }
  ExpressionPointer conjunct = translator_.Translate(predicate);
  const duckdb::Value* constant = ConstantOf(*conjunct);
  if (constant == nullptr || constant->IsNull() || !constant->GetValue<bool>())
    conjuncts.push_back(std::move(conjunct));
}

void StepPlanner::PlanOperator(Operator& operation, Conjuncts conjuncts) {
  switch (operation.type) {
    case LogicalOperatorType::LOGICAL_GET:
      return PlanTable(tables_.at(&operation), std::move(conjuncts));
    case LogicalOperatorType::LOGICAL_FILTER:
      for (const ExpressionPointer& predicate : operation.expressions) AddConjuncts(*predicate, conjuncts);
      [[fallthrough]];
    case LogicalOperatorType::LOGICAL_PROJECTION:
      return PlanOperator(*operation.children[0], std::move(conjuncts));
    case LogicalOperatorType::LOGICAL_ORDER_BY:
      return PlanOrder(operation, {}, std::move(conjuncts));
    case LogicalOperatorType::LOGICAL_LIMIT:
      return PlanLimit(operation.Cast<duckdb::LogicalLimit>(), conjuncts);
    case LogicalOperatorType::LOGICAL_UNION:
      return PlanUnion(operation.Cast<duckdb::LogicalSetOperation>(), conjuncts);
    case LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY:
      return PlanAggregate(operation.Cast<duckdb::LogicalAggregate>(), std::move(conjuncts));
    case LogicalOperatorType::LOGICAL_COMPARISON_JOIN:
    case LogicalOperatorType::LOGICAL_CROSS_PRODUCT:
      return PlanJoin(operation, std::move(conjuncts));
    case LogicalOperatorType::LOGICAL_DUMMY_SCAN:
      Decline("part of it reads no table");
    default:
      Decline(fmt::format("it needs the operator {}", operation.GetName()));
  }
}

void StepPlanner::PlanTable(TablePlanner& table, Conjuncts conjuncts) {
  if (auto key = table.TakeKey(conjuncts); !key.empty()) {
    Add(MakeLookupStep(table.Id(), std::move(key), table.Columns()));
  } else {
    open_scan_ = OpenScan{&table, table.TakeFilter(conjuncts)};
  }
  AddFilters(conjuncts);
}

void StepPlanner::PlanLimit(duckdb::LogicalLimit& limit, const Conjuncts& conjuncts) {
  const auto operand_of = [&](const duckdb::BoundLimitNode& node) -> std::optional<Operand> {
    if (node.Type() == duckdb::LimitNodeType::UNSET) return std::nullopt;
    if (node.Type() == duckdb::LimitNodeType::CONSTANT_VALUE) {
      return Operand{.constant = {.values = {static_cast<int64_t>(node.GetConstantValue())}}};
    }
    const bool is_count = node.Type() == duckdb::LimitNodeType::EXPRESSION_VALUE;
    const ExpressionPointer count = is_count ? translator_.Translate(node.GetValueExpression()) : nullptr;
    if (!count || !translator_.IsScalar(*count) || count->GetReturnType() != duckdb::LogicalType::BIGINT) {
      Decline("its LIMIT is not a number of rows");
    }
    return Operand::Of(*count);
  };
  PlanOrder(*limit.children[0], {operand_of(limit.limit_val), operand_of(limit.offset_val)}, {});
  AddFilters(conjuncts);
}

// The operator may be other than an ORDER BY, and then its rows are only cut.
void StepPlanner::PlanOrder(Operator& operation, RowLimit count, Conjuncts conjuncts) {
  const bool is_order = operation.type == LogicalOperatorType::LOGICAL_ORDER_BY;
  PlanOperator(is_order ? *operation.children[0] : operation, std::move(conjuncts));
  std::vector<FirstRows::Key> order;
  for (size_t i = 0; is_order && i < operation.Cast<duckdb::LogicalOrder>().orders.size(); ++i) {
    const duckdb::BoundOrderByNode& key = operation.Cast<duckdb::LogicalOrder>().orders[i];
    RequireOrderedKeys(*key.expression);
    order.push_back({translator_.Translate(*key.expression), key.type == duckdb::OrderType::DESCENDING,
                     key.null_order == duckdb::OrderByNullType::NULLS_FIRST});
  }
  if (open_scan_ && count.limit) CutScan(order, count);
  std::vector<OrderKey> keys;
  keys.reserve(order.size());
  for (const FirstRows::Key& key : order) keys.push_back({Compute(*key.value), key.descending, key.nulls_first});
  Add(MakeOrderStep(std::move(keys), std::move(count)));
}

// Tells the open scan that only its first rows are needed.
void StepPlanner::CutScan(const std::vector<FirstRows::Key>& order, const RowLimit& count) {
  if (std::optional<ScanAggregation>& aggregation = open_scan_->aggregation) {
    for (size_t call = 0; call < aggregation->calls.size() && !order.empty(); ++call) {
      if (AsRegister(*order[0].value) != aggregation->targets[aggregation->keys.size() + call]) continue;
      aggregation->first = {call, order[0].descending, count};
    }
    return;
  }
  FirstRows first{.count = count};
  for (const FirstRows::Key& key : order) {
    first.order.push_back({open_scan_->table->InTable(*key.value), key.descending, key.nulls_first});
    if (!first.order.back().value) return;
  }
  open_scan_->first = std::move(first);
}

void StepPlanner::PlanUnion(duckdb::LogicalSetOperation& operation, const Conjuncts& conjuncts) {
  if (!operation.setop_all) Decline("it has a UNION without ALL");
  const std::vector<Register> targets = RegistersOf(operation);
  for (const auto& child : operation.children) {
    if (child->types != operation.types) Decline("the arms of its UNION ALL have different types");
    const std::vector<ExpressionPointer> outputs = OutputsOf(*child);
    Conjuncts own;
    for (const ExpressionPointer& conjunct : conjuncts) AddConjuncts(*WithValues(*conjunct, targets, outputs), own);
    PlanOperator(*child, std::move(own));
    UnionArm arm{.targets = targets,
                 .is_first = child == operation.children.front(),
                 .is_last = child == operation.children.back()};
    for (const ExpressionPointer& output : outputs) arm.sources.push_back(Compute(*output));
    Add(MakeUnionStep(std::move(arm)));
  }
}

void StepPlanner::PlanAggregate(duckdb::LogicalAggregate& aggregate, Conjuncts conjuncts) {
  if (!HasPlainGroups(aggregate)) Decline("it has grouping sets, or too many keys");
  std::vector<ExpressionPointer> keys;
  std::vector<ExpressionPointer> calls;
  for (const ExpressionPointer& key : aggregate.groups) {
    RequireOrderedKeys(*key);
    if (key->GetReturnType().IsFloating()) Decline("it groups by a floating-point value");
    keys.push_back(translator_.Translate(*key));
  }
  for (const ExpressionPointer& call : aggregate.expressions) calls.push_back(translator_.Translate(*call));

  RowAggregation rows{.targets = RegistersOf(aggregate)};
  const auto key_targets = std::span<const Register>(rows.targets).first(keys.size());
  Conjuncts below;
  std::erase_if(conjuncts, [&](const ExpressionPointer& conjunct) {
    const auto is_key = [&](Register read) { return std::ranges::count(key_targets, read) > 0; };
    if (keys.empty() || !std::ranges::all_of(translator_.ColumnsOf(*conjunct), is_key)) return false;
    AddConjuncts(*WithValues(*conjunct, key_targets, keys), below);
    return true;
  });
  PlanOperator(*aggregate.children[0], std::move(below));

  if (!TryScanAggregate(keys, calls, rows.targets)) {
    for (const ExpressionPointer& key : keys) rows.keys.push_back(Compute(*key));
    for (const ExpressionPointer& each : calls) {
      const auto& call = each->Cast<duckdb::BoundAggregateExpression>();
      RowAggregation::Call& added = rows.calls.emplace_back(RowAggregation::Call::Of(call));
      if (!call.GetChildren().empty()) added.argument = Compute(*call.GetChildren()[0]);
      if (call.GetChildren().size() > 1) added.order = Compute(*call.GetChildren()[1]);
      if (call.GetFilter()) added.filter = Compute(*call.GetFilter());
    }
    Add(MakeRowAggregateStep(std::move(rows)));
  }
  AddFilters(conjuncts);
}

bool StepPlanner::TryScanAggregate(const std::vector<ExpressionPointer>& keys,
                                   const std::vector<ExpressionPointer>& calls, const std::vector<Register>& targets) {
  if (!open_scan_ || open_scan_->aggregation) return false;
  const TablePlanner& table = *open_scan_->table;
  ScanAggregation aggregation{.targets = targets};
  const auto add = [&](const std::vector<ExpressionPointer>& expressions, std::vector<ExpressionPointer>& out) {
    return std::ranges::all_of(expressions,
                               [&](const auto& each) { return out.emplace_back(table.InTable(*each)) != nullptr; });
  };
  if (!add(keys, aggregation.keys) || !add(calls, aggregation.calls)) return false;
  if (IsUtc(translator_.Context())) {
    for (const ExpressionPointer& key : aggregation.keys) TreatAsTimestamp(*key);
  }
  if (!aggregation.IsPossible(table.Table())) return false;
  open_scan_->aggregation = std::move(aggregation);
  return true;
}

void StepPlanner::Add(std::unique_ptr<Step> step) {
  CloseScan();
  steps_.push_back(std::move(step));
}

void StepPlanner::CloseScan() {
  if (!open_scan_) return;
  auto& [table, filter, first, aggregation] = *open_scan_;
  steps_.push_back(aggregation ? MakeScanAggregateStep(std::move(filter), std::move(*aggregation))
                               : MakeScanStep(std::move(filter), std::move(first), table->Columns()));
  open_scan_.reset();
}

void StepPlanner::AddFilters(const Conjuncts& conjuncts) {
  for (const ExpressionPointer& conjunct : conjuncts) {
    Add(MakeFilterStep(translator_.MakeFormula(*conjunct), translator_.AddRegister()));
  }
}

Register StepPlanner::Compute(const Expression& expression) {
  const Expression& value = WithoutIdleCasts(expression);
  if (const auto source = AsRegister(value); source && !translator_.IsScalar(value)) {
    translator_.Use(*source);
    return *source;
  }
  const Register target = translator_.AddRegister();
  Add(MakeComputeStep(translator_.MakeFormula(value), target));
  return target;
}

}  // namespace fulmar::sql::served
