#include "sql/native/aggregate_lowering.h"

#include <cmath>

#include "sql/rollups/merge_functions.h"

namespace fulmar::sql {
namespace {

using engine::Measure;
using engine::Operation;
using engine::Program;
using format::Int128;
using Form = AggregateOutput::Form;

// If `node` applies the operation with a constant other than zero, moves it to its other input.
std::optional<int64_t> TakeConstant(const Program& program, Operation operation, engine::NodeId& node) {
  if (program[node].operation != operation) return std::nullopt;
  const engine::Node& operand = program[program[node].inputs[1]];
  if (operand.operation != Operation::kConstant || operand.constant == 0) return std::nullopt;
  node = program[node].inputs[0];
  return operand.constant;
}

std::optional<AggregateOutput> AddMeasures(Program& program, engine::AggregationPlan& plan,
                                           const duckdb::BoundAggregateExpression& call, Measure measure) {
  const duckdb::Identifier& name = call.Function().GetName();
  const size_t count = plan.Add(program, measure);
  if (name == "count_star" || name == "count") return AggregateOutput{.value = count};
  if (!measure.argument || program[*measure.argument].type == engine::Type::kText) return std::nullopt;

  const bool is_real = program[*measure.argument].type == engine::Type::kReal;
  AggregateOutput output{.count = count, .argument_type = call.GetChildren()[0]->GetReturnType()};
  if (name == rollups::kSumOfCounts) {
    measure.function = Measure::Function::kSum;
    output.count.reset();
  } else if (name == "min" || name == "max") {
    measure.function = name == "min" ? Measure::Function::kMin : Measure::Function::kMax;
    if (is_real) {
      output.form = Form::kRealOrder;
      measure.argument = program.Apply(Operation::kRealOrder, {*measure.argument});
    }
  } else if (name == "sum" || name == "sum_no_overflow" || name == "avg") {
    const auto type = output.argument_type.id();
    if (!(output.argument_type.IsNumeric() || type == duckdb::LogicalTypeId::BOOLEAN) ||
        type == duckdb::LogicalTypeId::UBIGINT) {
      return std::nullopt;
    }
    measure.function = Measure::Function::kSum;
    if (name == "avg") output.form = is_real ? Form::kRealAverage : Form::kIntegerAverage;
  } else {
    return std::nullopt;
  }
  if (!measure.argument) return std::nullopt;
  output.value = plan.Add(program, measure);
  return output;
}

}  // namespace

std::optional<Int128> AggregateOutput::Result(const engine::Aggregation& groups, size_t group) const {
  const Int128 inputs = count ? groups.State(group, *count) : 1;
  if (inputs == 0) return std::nullopt;
  const Int128 state = groups.State(group, value);
  const auto bits = [](double real) { return std::bit_cast<int64_t>(real); };
  switch (form) {
    case Form::kRealOrder:
      return bits(engine::RealFromOrder(static_cast<int64_t>(state)));
    case Form::kIntegerAverage:
      return bits(IntegerAverage(state, inputs, argument_type));
    case Form::kRealAverage:
      return bits(std::bit_cast<double>(static_cast<int64_t>(state)) / static_cast<double>(inputs));
    default:
      return state;
  }
}

bool LoweredAggregation::AddKey(Program& program, ExpressionLowerer& lowerer, const duckdb::Expression& key) {
  // Which of 0 and -0 names their group depends on the order of the rows, so reals are left to DuckDB.
  auto node = lowerer.Value(key);
  if (!node || program[*node].type == engine::Type::kReal) return false;
  KeyOutput& output = keys.emplace_back();
  output.offset = TakeConstant(program, Operation::kAdd, *node).value_or(0);
  output.factor = TakeConstant(program, Operation::kMultiply, *node).value_or(1);
  plan.keys.push_back(*node);
  return true;
}

bool LoweredAggregation::AddAggregate(Program& program, ExpressionLowerer& lowerer,
                                      const duckdb::BoundAggregateExpression& call) {
  if (!IsPlainCall(call)) return false;
  Measure measure;
  if (call.GetFilter()) {
    measure.filter = lowerer.Predicate(*call.GetFilter());
    if (!measure.filter) return false;
  }
  if (!call.GetChildren().empty()) {
    measure.argument = lowerer.Value(*call.GetChildren()[0]);
    if (!measure.argument) return false;
  }
  auto output = AddMeasures(program, plan, call, measure);
  if (output) aggregates.push_back(std::move(*output));
  return output.has_value();
}

bool HasOneGroupingSet(const duckdb::LogicalAggregate& aggregate) {
  const auto& sets = aggregate.grouping_sets;
  return sets.empty() || (sets.size() == 1 && sets[0].size() == aggregate.groups.size());
}

bool HasPlainGroups(const duckdb::LogicalAggregate& aggregate) {
  return aggregate.grouping_functions.empty() && aggregate.groups.size() <= engine::GroupTable::kMaxParts &&
         HasOneGroupingSet(aggregate) && !(aggregate.groups.empty() && aggregate.expressions.empty());
}

bool IsPlainCall(const duckdb::BoundAggregateExpression& call, size_t most_arguments) {
  return !call.IsDistinct() && !call.GetOrderBys() && call.GetChildren().size() <= most_arguments &&
         call.StateExportMode() == duckdb::AggregateStateExportMode::NONE;
}

double IntegerAverage(Int128 sum, Int128 count, const duckdb::LogicalType& type) {
  const double scale =
      type.id() == duckdb::LogicalTypeId::DECIMAL ? std::pow(10.0, duckdb::DecimalType::GetScale(type)) : 1;
  if (type.InternalType() == duckdb::PhysicalType::INT16) {
    return static_cast<double>(sum) / (static_cast<double>(count) * scale);
  }
  return static_cast<double>(static_cast<long double>(sum) / (static_cast<long double>(count) * scale));
}

}  // namespace fulmar::sql
