#include "sql/rollups/merge_functions.h"

#include <duckdb/common/vector/vector_iterator.hpp>
#include <duckdb/common/vector/vector_writer.hpp>
#include <duckdb/function/aggregate_function.hpp>
#include <duckdb/main/extension/extension_loader.hpp>

#include "sql/catalog/attach.h"
#include "sql/native/aggregate_lowering.h"

namespace fulmar::sql::rollups {
namespace {

using duckdb::LogicalType;

struct SumOfCounts {
  static void Add(int64_t& total, int64_t count) {
    if (__builtin_add_overflow(total, count, &total)) throw duckdb::OutOfRangeException("a count is out of range");
  }

  template <typename Input, typename State, typename Self>
  static void Operation(State& total, const Input& count, duckdb::AggregateUnaryInput& /*input*/) {
    Add(total, count);
  }
  template <typename Input, typename State, typename Self>
  static void ConstantOperation(State& total, const Input& count, duckdb::AggregateUnaryInput& /*input*/, size_t rows) {
    for (size_t row = 0; row < rows; ++row) Add(total, count);
  }
  template <typename State, typename Self>
  static void Combine(const State& source, State& total, duckdb::AggregateInputData& /*input*/) {
    Add(total, source);
  }
  template <typename Result, typename State>
  static void Finalize(State& total, Result& result, duckdb::AggregateFinalizeData& /*data*/) {
    result = total;
  }
  static bool IgnoreNull() { return true; }
};

template <typename Sum>
void WriteMeans(duckdb::DataChunk& input, duckdb::Vector& result) {
  const auto sums = input.data[0].Values<Sum>();
  const auto counts = input.data[1].Values<int64_t>();
  auto means = duckdb::FlatVector::Writer<double>(result, input.size());
  for (size_t row = 0; row < input.size(); ++row) {
    if (!sums[row].IsValid() || !counts[row].IsValid()) {
      means.WriteNull();
    } else if constexpr (std::is_same_v<Sum, double>) {
      means.WriteValue(sums[row].GetValue() / static_cast<double>(counts[row].GetValue()));
    } else {
      means.WriteValue(IntegerAverage(std::bit_cast<format::Int128>(sums[row].GetValue()), counts[row].GetValue(),
                                      input.data[2].GetType()));
    }
  }
}

void ComputeMeans(duckdb::DataChunk& input, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  const duckdb::PhysicalType sum = input.data[0].GetType().InternalType();
  if (sum == duckdb::PhysicalType::DOUBLE) return WriteMeans<double>(input, result);
  if (sum == duckdb::PhysicalType::INT128) return WriteMeans<duckdb::hugeint_t>(input, result);
  throw duckdb::InvalidInputException("%s takes the result of sum", kMean);
}

}  // namespace

void RegisterMergeFunctions(duckdb::DatabaseInstance& database) {
  constexpr auto kTakesNulls = duckdb::FunctionNullHandling::SPECIAL_HANDLING;
  duckdb::ExtensionLoader loader(database, kDatabaseName);
  auto sum = duckdb::AggregateFunction::UnaryAggregate<int64_t, int64_t, int64_t, SumOfCounts>(
      LogicalType::BIGINT, LogicalType::BIGINT, kTakesNulls);
  sum.SetName(kSumOfCounts);
  loader.RegisterFunction(std::move(sum));
  duckdb::ScalarFunction mean(kMean, {LogicalType::ANY, LogicalType::BIGINT, LogicalType::ANY}, LogicalType::DOUBLE,
                              ComputeMeans);
  mean.SetNullHandling(kTakesNulls);
  loader.RegisterFunction(std::move(mean));
}

}  // namespace fulmar::sql::rollups
