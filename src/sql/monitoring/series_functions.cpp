#include "sql/monitoring/series_functions.h"

#include <algorithm>
#include <cmath>
#include <duckdb/catalog/default/default_table_functions.hpp>
#include <duckdb/function/aggregate_function.hpp>
#include <duckdb/function/function_set.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/parsed_data/create_macro_info.hpp>
#include <memory>

#include "sql/monitoring/histogram.h"
#include "sql/monitoring/reading_group.h"

namespace fulmar::sql {
namespace {

using duckdb::AggregateFinalizeData;
using duckdb::AggregateFunction;
using duckdb::AggregateInputData;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::Vector;

using Finish = void (*)(ReadingGroup& group, AggregateFinalizeData& out);

// What DuckDB calls for the groups of an aggregate.
template <Finish kFinish>
struct Operation {
  static void Initialize(ReadingGroup& group) { std::construct_at(&group); }

  template <typename State, typename>
  static void Combine(const State& source, State& target, AggregateInputData& input) {
    target.Merge(source, input.allocator.GetAllocator());
  }

  template <typename State>
  static void Finalize(State& group, AggregateFinalizeData& out) {
    kFinish(group, out);
  }

  template <typename State>
  static void Destroy(State& group, AggregateInputData& /*input*/) {
    std::destroy_at(&group);
  }
};

// The arguments are a value and its time.
void AddCounterRows(Vector* inputs, AggregateInputData& input, idx_t /*input_count*/, Vector& states, idx_t rows) {
  const auto values = inputs[0].Values<double>();
  const auto times = inputs[1].Values<int64_t>();
  const auto groups = states.Values<ReadingGroup*>();
  for (idx_t row = 0; row < rows; ++row) {
    if (!values[row].IsValid() || !times[row].IsValid()) continue;
    groups[row].GetValue()->Add({static_cast<double>(times[row].GetValue()), values[row].GetValue()},
                                input.allocator.GetAllocator());
  }
}

// The arguments are a quantile, a bound and a count.
void AddHistogramRows(Vector* inputs, AggregateInputData& input, idx_t /*input_count*/, Vector& states, idx_t rows) {
  const auto quantiles = inputs[0].Values<double>();
  const auto bounds = inputs[1].Values<double>();
  const auto counts = inputs[2].Values<double>();
  const auto groups = states.Values<ReadingGroup*>();
  for (idx_t row = 0; row < rows; ++row) {
    if (!quantiles[row].IsValid() || !bounds[row].IsValid() || !counts[row].IsValid()) continue;
    ReadingGroup& group = *groups[row].GetValue();
    group.SetQuantile(quantiles[row].GetValue());
    const Reading reading{bounds[row].GetValue(), counts[row].GetValue()};
    if (!std::isnan(reading.place) && std::isfinite(reading.value))
      group.Tally(reading, input.allocator.GetAllocator());
  }
}

// The last argument is a distribution, and a quantile may come before it.
void AddDistributionRows(Vector* inputs, AggregateInputData& input, idx_t input_count, Vector& states, idx_t rows) {
  Vector& last = inputs[input_count - 1];
  last.Flatten();
  const auto distributions = last.Values<duckdb::VectorListType<duckdb::VectorStructType<double, int64_t>>>();
  const auto groups = states.Values<ReadingGroup*>();
  std::optional<duckdb::VectorIterator<double>> quantiles;
  if (input_count > 1) quantiles.emplace(inputs[0]);
  for (idx_t row = 0; row < rows; ++row) {
    const auto distribution = distributions[row];
    if (!distribution.IsValid() || (quantiles && !(*quantiles)[row].IsValid())) continue;
    ReadingGroup& group = *groups[row].GetValue();
    if (quantiles) group.SetQuantile((*quantiles)[row].GetValue());
    for (const auto entry : distribution.GetChildValues()) {
      const auto value = entry.GetChildValue<0>();
      const auto count = entry.GetChildValue<1>();
      if (!entry.IsValid() || !value.IsValid() || !count.IsValid()) continue;
      if (!std::isfinite(value.GetValue()) || count.GetValue() <= 0) continue;
      group.Tally({DistributionPlace(value.GetValue()), static_cast<double>(count.GetValue())},
                  input.allocator.GetAllocator());
    }
  }
}

void ReturnNumber(std::optional<double> number, AggregateFinalizeData& out) {
  if (!number) return out.ReturnNull();
  out.result.SetValue(out.result_idx, duckdb::Value::DOUBLE(*number));
}

template <std::optional<double> (*kOfCounter)(std::span<Reading>)>
void FinishCounter(ReadingGroup& group, AggregateFinalizeData& out) {
  ReturnNumber(kOfCounter(group.Readings()), out);
}

template <std::optional<double> (*kQuantile)(double, std::span<const Reading>)>
void FinishQuantile(ReadingGroup& group, AggregateFinalizeData& out) {
  ReturnNumber(kQuantile(group.Quantile(), group.Tallies()), out);
}

void FinishDistribution(ReadingGroup& group, AggregateFinalizeData& out) {
  const LogicalType& type = duckdb::ListType::GetChildType(out.result.GetType());
  duckdb::vector<duckdb::Value> entries;
  for (const Reading& reading : group.Tallies()) {
    const auto count = duckdb::Value::DOUBLE(reading.value).GetValue<int64_t>();
    entries.push_back(
        duckdb::Value::STRUCT(type, {duckdb::Value::DOUBLE(reading.place), duckdb::Value::BIGINT(count)}));
  }
  if (entries.empty()) return out.ReturnNull();
  out.result.SetValue(out.result_idx, duckdb::Value::LIST(type, std::move(entries)));
}

template <Finish kFinish>
AggregateFunction MakeAggregate(const char* name, const duckdb::vector<LogicalType>& arguments,
                                duckdb::aggregate_update_t add_rows, const LogicalType& result = LogicalType::DOUBLE) {
  using Own = Operation<kFinish>;
  AggregateFunction function(
      duckdb::Identifier(name), arguments, result, AggregateFunction::StateSize<ReadingGroup>,
      AggregateFunction::StateInitialize<ReadingGroup, Own, duckdb::AggregateDestructorType::LEGACY>, add_rows,
      AggregateFunction::StateCombine<ReadingGroup, Own>, AggregateFunction::StateVoidFinalize<ReadingGroup, Own>,
      duckdb::FunctionNullHandling::DEFAULT_NULL_HANDLING);
  function.SetStateDestructorCallback(AggregateFunction::StateDestroy<ReadingGroup, Own>);
  function.SetOrderDependent(duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT);
  function.SetIsHolistic(true);
  function.SetFallible();
  return function;
}

template <Finish kFinish>
duckdb::AggregateFunctionSet CounterFunctions(const char* name) {
  duckdb::AggregateFunctionSet functions{duckdb::Identifier(name)};
  for (const auto time : {LogicalType::TIMESTAMP, LogicalType::TIMESTAMP_TZ}) {
    functions.AddFunction(MakeAggregate<kFinish>(name, {LogicalType::DOUBLE, time}, AddCounterRows));
  }
  return functions;
}

// Steps of at most half a day meet every bucket, however long the clocks have made its days. Each is then put in its
// bucket by time_bucket itself, so the two can't disagree.
duckdb::unique_ptr<duckdb::CreateMacroInfo> TimeBuckets(bool has_zone) {
  const std::string query = fmt::format(
      "SELECT DISTINCT time_bucket(width::INTERVAL, moment{1}) AS bucket "
      "FROM range(time_bucket(width::INTERVAL, start{0}{1}), stop{0} + INTERVAL 12 HOUR, "
      "least(width::INTERVAL, INTERVAL 12 HOUR)) steps(moment) WHERE bucket < stop{0} ORDER BY bucket",
      has_zone ? "::TIMESTAMPTZ" : "", has_zone ? ", zone::VARCHAR" : "");
  return duckdb::DefaultTableFunctionGenerator::CreateTableMacroInfo(
      {.schema = DEFAULT_SCHEMA,
       .name = "time_buckets",
       .parameters = {"width", "start", "stop", has_zone ? "zone" : nullptr},
       .macro = query.c_str()});
}

}  // namespace

LogicalType DistributionType() {
  return LogicalType::LIST(LogicalType::STRUCT({{"value", LogicalType::DOUBLE}, {"n", LogicalType::BIGINT}}));
}

void RegisterSeriesFunctions(duckdb::DatabaseInstance& database) {
  const LogicalType number = LogicalType::DOUBLE;
  const LogicalType distribution = DistributionType();
  duckdb::ExtensionLoader loader(database, "fulmar_monitoring");
  loader.RegisterFunction(CounterFunctions<FinishCounter<Increase>>("increase"));
  loader.RegisterFunction(CounterFunctions<FinishCounter<Rate>>("rate"));
  loader.RegisterFunction(MakeAggregate<FinishQuantile<HistogramQuantile>>("histogram_quantile",
                                                                           {number, number, number}, AddHistogramRows));
  loader.RegisterFunction(MakeAggregate<FinishQuantile<DistributionQuantile>>(
      "distribution_quantile", {number, distribution}, AddDistributionRows));
  loader.RegisterFunction(
      MakeAggregate<FinishDistribution>(kMergeDistributions, {distribution}, AddDistributionRows, distribution));
  const auto time_buckets = TimeBuckets(/*has_zone=*/false);
  time_buckets->macros.push_back(std::move(TimeBuckets(/*has_zone=*/true)->macros.front()));
  loader.RegisterFunction(*time_buckets);
}

}  // namespace fulmar::sql
