#include "sql/served/formula.h"

#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/common/types/uuid.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "sql/physical_types.h"
#include "sql/scan/value_tests.h"
#include "sql/served/columns.h"
#include "sql/types.h"

namespace fulmar::sql::served {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;

// Functions of text whose time and result are about as long as their arguments. Others, such as repeat, can hold a
// thread for minutes.
constexpr std::array kQuickTextFunctions = {
    "||",        "~~",         "!~~",       "~~*",         "!~~*",     "concat", "contains",    "date_diff",
    "date_part", "date_trunc", "dayname",   "ends_with",   "greatest", "least",  "left",        "length",
    "lower",     "ltrim",      "monthname", "prefix",      "right",    "rtrim",  "starts_with", "strftime",
    "substr",    "substring",  "suffix",    "time_bucket", "timezone", "trim",   "upper"};

bool HasVaryingLength(const Expression& expression) {
  return expression.GetReturnType().InternalType() == duckdb::PhysicalType::VARCHAR;
}

void CheckFunction(const duckdb::BoundFunctionExpression& call) {
  const duckdb::Identifier& name = call.Function().GetName();
  const bool is_quick =
      duckdb::BoundCastExpression::IsCast(call) || duckdb::BoundComparisonExpression::IsComparison(call) ||
      std::ranges::any_of(kQuickTextFunctions, [&](const char* quick) { return name == quick; }) ||
      (!HasVaryingLength(call) &&
       std::ranges::none_of(call.GetChildren(), [](const auto& child) { return HasVaryingLength(*child); }));
  if (!is_quick || call.Function().GetStability() != duckdb::FunctionStability::CONSISTENT) {
    Decline(fmt::format("it calls {}", name.GetIdentifierName()));
  }
}

class ComputeStep final : public Step {
 public:
  ComputeStep(Formula formula, Register target)
      : formula_(std::move(formula)), target_(target), kind_(KindOf(formula_.expression->GetReturnType())) {
    if (const duckdb::Value* constant = ConstantOf(*formula_.expression)) {
      AppendValue(constant_.emplace(format::Column{.kind = kind_}), *constant);
    }
  }

  void Apply(Run& run) const override {
    format::Column& out = run.AddColumn(target_, kind_);
    if (!constant_) return formula_.Evaluate(run, run.Rows(), out);
    run.Charge(run.Rows() * (work::kValue + constant_->bytes.size() / work::kTextBytes));
    for (size_t row = 0; row < run.Rows(); ++row) out.Append(*constant_, 0, 1);
  }

 private:
  Formula formula_;
  Register target_;
  format::Kind kind_;
  std::optional<format::Column> constant_;
};

class FilterStep final : public Step {
 public:
  FilterStep(Formula predicate, Register scratch) : predicate_(std::move(predicate)), scratch_(scratch) {}

  std::string_view Name() const override { return "filter"; }

  void Apply(Run& run) const override {
    format::Column& holds = run.Reset(scratch_, format::Kind::kInteger);
    predicate_.Evaluate(run, run.Rows(), holds);
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < run.Rows(); ++row) {
      if (!holds.IsNull(row) && holds.values[row] != 0) kept.push_back(row);
    }
    if (kept.size() < run.Rows()) run.KeepRows(kept);
  }

 private:
  Formula predicate_;
  Register scratch_;
};

// Appends a value's cast, or returns false and leaves that to DuckDB.
using QuickCast = bool (*)(const format::Column& source, size_t row, format::Column& out);

template <typename T>
bool CastInteger(const format::Column& source, size_t row, format::Column& out) {
  const int64_t value = source.values[row];
  if constexpr (std::is_same_v<T, duckdb::hugeint_t>) {
    AppendInteger(out, value);
  } else {
    if constexpr (std::is_integral_v<T>) {
      if (!std::in_range<T>(value)) return false;
    }
    AppendNumber(out, ToStored(static_cast<T>(value)));
  }
  return true;
}

template <typename T>
bool CastText(const format::Column& source, size_t row, format::Column& out) {
  const std::string_view bytes = source.Bytes(row);
  const duckdb::string_t text(bytes.data(), static_cast<uint32_t>(bytes.size()));
  T value{};
  if (!duckdb::TryCast::Operation(text, value, /*strict=*/false)) return false;
  AppendNumber(out, std::bit_cast<std::conditional_t<sizeof(T) == sizeof(int32_t), int32_t, int64_t>>(value));
  return true;
}

bool CastUuid(const format::Column& source, size_t row, format::Column& out) {
  duckdb::hugeint_t value{};
  if (!duckdb::UUID::FromString(std::string(source.Bytes(row)), value)) return false;
  AppendInteger(out, std::bit_cast<format::Int128>(value));
  return true;
}

// Null unless the formula is one of the casts that keys and bounds commonly need.
QuickCast FindQuickCast(const Formula& formula) {
  const Expression& cast = *formula.expression;
  if (!duckdb::BoundCastExpression::IsCast(cast) ||
      ArgumentsOf(cast)[0]->GetExpressionClass() != ExpressionClass::BOUND_REF) {
    return nullptr;
  }
  const LogicalType& from = formula.inputs[0].type;
  const bool is_text = from == LogicalType::VARCHAR;
  if (!is_text && !IsPlainInteger(from)) return nullptr;
  switch (cast.GetReturnType().id()) {
    case LogicalTypeId::SMALLINT:
      return is_text ? nullptr : CastInteger<int16_t>;
    case LogicalTypeId::INTEGER:
      return is_text ? CastText<int32_t> : CastInteger<int32_t>;
    case LogicalTypeId::BIGINT:
      return is_text ? CastText<int64_t> : CastInteger<int64_t>;
    case LogicalTypeId::UINTEGER:
      return is_text ? nullptr : CastInteger<uint32_t>;
    case LogicalTypeId::UBIGINT:
      return is_text ? nullptr : CastInteger<uint64_t>;
    case LogicalTypeId::HUGEINT:
      return is_text ? nullptr : CastInteger<duckdb::hugeint_t>;
    case LogicalTypeId::DOUBLE:
      return is_text ? nullptr : CastInteger<double>;
    case LogicalTypeId::DATE:
      return is_text ? CastText<duckdb::date_t> : nullptr;
    case LogicalTypeId::TIMESTAMP:
      return is_text ? CastText<duckdb::timestamp_t> : nullptr;
    case LogicalTypeId::UUID:
      return is_text ? CastUuid : nullptr;
    default:
      return nullptr;
  }
}

class ScalarStep final : public Step {
 public:
  ScalarStep(Formula formula, Register target)
      : formula_(std::move(formula)),
        target_(target),
        kind_(KindOf(formula_.expression->GetReturnType())),
        quick_cast_(FindQuickCast(formula_)) {}

  void Apply(Run& run) const override {
    const format::Column& source = run[formula_.inputs[0].source];
    format::Column& out = run.Reset(target_, kind_);
    size_t row = 0;
    while (quick_cast_ != nullptr && row < source.Rows() && quick_cast_(source, row, out)) ++row;
    if (row == source.Rows()) return;
    formula_.Evaluate(run, source.Rows(), run.Reset(target_, kind_));
    if (!out.nulls.empty()) Decline("it compares with NULL");
  }

 private:
  Formula formula_;
  Register target_;
  format::Kind kind_;
  QuickCast quick_cast_;
};

}  // namespace

void Formula::Evaluate(Run& run, size_t rows, format::Column& out) const {
  if (rows == 0) return;
  run.Charge(rows * work::kRow);
  duckdb::ExpressionExecutor executor(run.Context(), *expression);
  for (size_t begin = 0; begin < rows; begin += format::kBlockRows) {
    const format::RowRange block{begin, std::min(begin + format::kBlockRows, rows)};
    duckdb::DataChunk chunk;
    for (const Input& input : inputs) {
      duckdb::Vector vector =
          ToVector(run[input.source], input.is_repeated ? format::RowRange{0, 1} : block, input.type);
      if (input.is_repeated) vector.Reference(vector.GetValue(0), duckdb::count_t(block.Size()));
      chunk.data.push_back(std::move(vector));
    }
    chunk.SetCardinalityUnsafe(block.Size());
    duckdb::Vector result(expression->GetReturnType(), block.Size());
    executor.ExecuteExpression(chunk, result);
    const size_t bytes = out.bytes.size();
    AppendVector(result, 0, block.Size(), out);
    run.Charge((out.bytes.size() - bytes) / work::kTextBytes);
    run.CheckCancelled();
  }
}

void CheckFormula(const Expression& expression) {
  KindOf(expression.GetReturnType());
  if (expression.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION) {
    CheckFunction(expression.Cast<duckdb::BoundFunctionExpression>());
  }
  duckdb::ExpressionIterator::EnumerateChildren(expression, CheckFormula);
}

std::unique_ptr<Step> MakeComputeStep(Formula formula, Register target) {
  return std::make_unique<ComputeStep>(std::move(formula), target);
}

std::unique_ptr<Step> MakeFilterStep(Formula predicate, Register scratch) {
  return std::make_unique<FilterStep>(std::move(predicate), scratch);
}

std::unique_ptr<Step> MakeScalarStep(Formula formula, Register target) {
  return std::make_unique<ScalarStep>(std::move(formula), target);
}

}  // namespace fulmar::sql::served
