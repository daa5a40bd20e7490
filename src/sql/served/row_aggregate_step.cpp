// The part of aggregate_steps.h for rows that are in registers.

#include <fmt/format.h>

#include "engine/group_table.h"
#include "sql/monitoring/counter.h"
#include "sql/native/aggregate_lowering.h"
#include "sql/rollups/merge_functions.h"
#include "sql/served/aggregate_steps.h"
#include "sql/served/columns.h"
#include "sql/types.h"

namespace fulmar::sql::served {
namespace {

using Call = RowAggregation::Call;
using format::Column;
using format::Int128;

struct Groups {
  std::vector<uint32_t> of_row;
  std::vector<uint32_t> first_rows;
};

struct State {
  uint64_t count = 0;
  Int128 sum = 0;
  double real_sum = 0;
  uint32_t best_row = 0;
  std::vector<Reading> readings;
};

Groups FindGroups(const Run& run, const std::vector<Register>& keys) {
  // With no keys there is one group, even of no rows.
  if (keys.empty()) return {std::vector<uint32_t>(run.Rows()), {0}};
  Groups groups;
  engine::GroupTable table(keys.size());
  std::vector<int64_t> key(table.KeyWords());
  for (uint32_t row = 0; row < run.Rows(); ++row) {
    std::ranges::fill(key, 0);
    for (size_t part = 0; part < keys.size(); ++part) {
      const Column& column = run[keys[part]];
      if (column.IsNull(row)) {
        key.back() |= int64_t{1} << part;
      } else {
        key[part] = column.kind == format::Kind::kBytes ? table.Intern(column.Bytes(row)) : column.values[row];
      }
    }
    groups.of_row.push_back(table.Find(key.data()));
    if (groups.of_row.back() == groups.first_rows.size()) groups.first_rows.push_back(row);
  }
  return groups;
}

bool PicksRow(const Call& call) {
  return call.function == Call::Function::kMinimum || call.function == Call::Function::kMaximum;
}

bool ReadsCounter(const Call& call) {
  return call.function == Call::Function::kIncrease || call.function == Call::Function::kRate;
}

void AddValue(const Call& call, const Run& run, uint32_t row, State& state) {
  const Column& values = run[*call.argument];
  const Column& compared = run[call.order.value_or(*call.argument)];
  if (PicksRow(call)) {
    const std::strong_ordering order = format::Compare(compared, row, compared, state.best_row);
    const bool is_better = call.function == Call::Function::kMinimum ? std::is_lt(order) : std::is_gt(order);
    if (state.count == 0 || is_better) state.best_row = row;
  } else if (ReadsCounter(call)) {
    state.readings.push_back({static_cast<double>(compared.values[row]), std::bit_cast<double>(values.values[row])});
  } else if (values.kind == format::Kind::kReal) {
    state.real_sum += std::bit_cast<double>(values.values[row]);
  } else {
    // So no sum overflows, and a mean rounds as DuckDB's does.
    const Int128 value = IntegerAt(values, row);
    if (value != static_cast<int64_t>(value)) Decline("it adds up very large numbers");
    state.sum += value;
  }
}

std::vector<State> Accumulate(const Call& call, const Groups& groups, const Run& run) {
  std::vector<State> states(groups.first_rows.size());
  for (uint32_t row = 0; row < groups.of_row.size(); ++row) {
    if (call.filter && (run[*call.filter].IsNull(row) || run[*call.filter].values[row] == 0)) continue;
    if (call.argument && !call.keeps_null && run[*call.argument].IsNull(row)) continue;
    if (call.order && run[*call.order].IsNull(row)) continue;
    State& state = states[groups.of_row[row]];
    if (call.function != Call::Function::kCount) AddValue(call, run, row, state);
    ++state.count;
  }
  return states;
}

void AppendResult(const Call& call, State& state, const Run& run, Column& out) {
  if (call.function == Call::Function::kCount) return AppendInteger(out, state.count);
  if (call.function == Call::Function::kSumOfCounts) return AppendInteger(out, state.sum);
  if (state.count == 0) return AppendNull(out);
  if (PicksRow(call)) return out.Append(run[*call.argument], state.best_row, state.best_row + 1);
  if (ReadsCounter(call)) {
    const auto result = call.function == Call::Function::kRate ? Rate(state.readings) : Increase(state.readings);
    return result ? AppendNumber(out, std::bit_cast<int64_t>(*result)) : AppendNull(out);
  }
  const bool is_real = run[*call.argument].kind == format::Kind::kReal;
  if (call.function == Call::Function::kSum) {
    return AppendInteger(out, is_real ? std::bit_cast<int64_t>(state.real_sum) : state.sum);
  }
  const double mean = is_real ? state.real_sum / static_cast<double>(state.count)
                              : IntegerAverage(state.sum, state.count, call.argument_type);
  AppendNumber(out, std::bit_cast<int64_t>(mean));
}

class RowAggregateStep final : public Step {
 public:
  explicit RowAggregateStep(RowAggregation aggregation) : aggregation_(std::move(aggregation)) {}

  std::string_view Name() const override { return "aggregate"; }

  void Apply(Run& run) const override {
    run.Charge(run.Rows() * aggregation_.targets.size() * work::kValue);
    const Groups groups = FindGroups(run, aggregation_.keys);
    run.StartRows(groups.first_rows.size());
    auto target = aggregation_.targets.begin();
    for (const Register key : aggregation_.keys)
      run.AddColumn(*target++, run[key].kind).Append(run[key], groups.first_rows);
    for (const Call& call : aggregation_.calls) {
      Column& out = run.AddColumn(*target++, call.result_kind);
      for (State& state : Accumulate(call, groups, run)) AppendResult(call, state, run, out);
    }
  }

 private:
  RowAggregation aggregation_;
};

bool CanAddUp(const duckdb::LogicalType& type) {
  using enum duckdb::LogicalTypeId;
  return IsPlainInteger(type) || type.id() == HUGEINT || type.id() == DECIMAL || type.id() == DOUBLE ||
         type.id() == BOOLEAN;
}

// Of the aggregates with two arguments.
Call OrderedCall(const duckdb::BoundAggregateExpression& call) {
  using enum Call::Function;
  static constexpr auto kFunctions = std::to_array<std::pair<const char*, Call::Function>>({
      {"arg_min", kMinimum},
      {"arg_min_null", kMinimum},
      {"min_by", kMinimum},
      {"arg_max", kMaximum},
      {"arg_max_null", kMaximum},
      {"max_by", kMaximum},
      {"increase", kIncrease},
      {"rate", kRate},
  });
  const std::string& name = call.Function().GetName().GetIdentifierName();
  const auto* found = std::ranges::find_if(kFunctions, [&](const auto& each) { return name == each.first; });
  if (found == kFunctions.end() || call.GetReturnType() != call.GetChildren()[0]->GetReturnType() ||
      !HasOrderedKeys(call.GetChildren()[1]->GetReturnType())) {
    Decline(fmt::format("it calls {}", name));
  }
  return {
      .function = found->second, .result_kind = KindOf(call.GetReturnType()), .keeps_null = name.ends_with("_null")};
}

}  // namespace

Call Call::Of(const duckdb::BoundAggregateExpression& call) {
  const duckdb::Identifier& name = call.Function().GetName();
  Call result{.result_kind = KindOf(call.GetReturnType())};
  if (!IsPlainCall(call, 2)) Decline("it has an aggregate with DISTINCT, ORDER BY or over two arguments");
  if (call.GetChildren().size() == 2) return OrderedCall(call);
  if (name == "count_star" || name == "count") return result;
  if (!call.GetChildren().empty()) result.argument_type = call.GetChildren()[0]->GetReturnType();
  if (name == rollups::kSumOfCounts) {
    result.function = Function::kSumOfCounts;
  } else if ((name == "min" || name == "max") && HasOrderedKeys(result.argument_type)) {
    result.function = name == "min" ? Function::kMinimum : Function::kMaximum;
  } else if ((name == "sum" || name == "avg") && CanAddUp(result.argument_type)) {
    result.function = name == "sum" ? Function::kSum : Function::kAverage;
  } else {
    Decline(fmt::format("it calls {}", name.GetIdentifierName()));
  }
  return result;
}

std::unique_ptr<Step> MakeRowAggregateStep(RowAggregation aggregation) {
  return std::make_unique<RowAggregateStep>(std::move(aggregation));
}

}  // namespace fulmar::sql::served
