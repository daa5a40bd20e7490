#include "sql/served/translator.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/function/scalar/struct_utils.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "sql/scan/value_tests.h"
#include "sql/served/columns.h"
#include "sql/served/open_values.h"

namespace fulmar::sql::served {
namespace {

using duckdb::BoundCastExpression;
using duckdb::BoundReferenceExpression;
using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionIterator;
using duckdb::ExpressionType;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;

// Nested queries can double an expression's size at each level.
constexpr size_t kMaxExpressionSize = 20'000;
constexpr size_t kMaxConstantBytes = PlanCache::kMaxKeyBytes;

bool HasSetting(duckdb::ClientContext& context, const char* name, std::initializer_list<std::string_view> values) {
  duckdb::Value value;
  return context.TryGetCurrentSetting(name, value) && std::ranges::count(values, value.ToString()) > 0;
}

bool IsExact(const LogicalType& type) { return type.IsIntegral() || type.id() == LogicalTypeId::DECIMAL; }

int ScaleOf(const LogicalType& type) {
  return type.id() == LogicalTypeId::DECIMAL ? duckdb::DecimalType::GetScale(type) : 0;
}

// Whether a string or an integer, if it can be cast to `type`, then compares with values of that type as it would have.
bool ComparesAlike(duckdb::ClientContext& context, const LogicalType& own, const LogicalType& type,
                   ExpressionType test) {
  using enum ExpressionType;
  const bool is_text = own == LogicalType::VARCHAR;
  // DuckDB compares these two as text, which has another order.
  if (is_text && type.id() == LogicalTypeId::ENUM) {
    return test == COMPARE_EQUAL || test == COMPARE_NOTEQUAL || test == COMPARE_IN || test == COMPARE_NOT_IN;
  }
  LogicalType common;
  const LogicalType literal = is_text ? LogicalTypeId::STRING_LITERAL : own;
  if (!duckdb::BoundComparisonExpression::TryBindComparison(context, type, literal, common, COMPARE_LESSTHAN))
    return false;
  return common == type || (!is_text && IsExact(type) && IsExact(common));
}

}  // namespace

Translator::Translator(duckdb::ClientContext& context, std::span<const Argument> arguments)
    : context_(context), arguments_(arguments) {
  for (const Argument& argument : arguments) AddRegister(argument.is_list ? Role::kList : Role::kScalar);
}

Register Translator::AddRegister(Role role) {
  roles_.push_back(role);
  is_used_.push_back(false);
  return roles_.size() - 1;
}

ExpressionPointer Translator::Translate(const Expression& expression) {
  ExpressionPointer result = expression.Copy();
  size_t size = 0;
  Substitute(result, ExpressionType::INVALID, size);
  Simplify(result);
  return result;
}

ExpressionPointer Translator::Translate(duckdb::ColumnBinding binding, const LogicalType& type) {
  return Translate(duckdb::BoundColumnRefExpression(type, binding));
}

void Translator::Substitute(ExpressionPointer& expression, ExpressionType parent, size_t& size) {
  if (++size > kMaxExpressionSize) Decline("it has too large an expression");
  if (expression->GetExpressionClass() == ExpressionClass::BOUND_PARAMETER) {
    expression = ReadArgument(*expression, parent);
  } else if (expression->GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF) {
    ExpressionIterator::EnumerateChildren(
        *expression, [&](ExpressionPointer& child) { Substitute(child, expression->GetExpressionType(), size); });
    SubstituteField(expression);
  } else {
    const duckdb::ColumnBinding binding = expression->Cast<duckdb::BoundColumnRefExpression>().Binding();
    if (const auto found = registers_.find(binding); found != registers_.end()) {
      expression = Reference(found->second, expression->GetReturnType());
      return;
    }
    const auto definition = definitions_.find(binding);
    if (definition == definitions_.end()) Decline("it reads a column that is not stored");
    expression = definition->second->Copy();
    Substitute(expression, parent, size);
  }
}

void Translator::SubstituteField(ExpressionPointer& expression) const {
  duckdb::idx_t index = 0;
  if (expression->GetExpressionClass() != ExpressionClass::BOUND_FUNCTION ||
      !duckdb::TryGetStructExtractChildIndex(expression->Cast<duckdb::BoundFunctionExpression>(), index)) {
    return;
  }
  const auto parent = AsRegister(*ArgumentsOf(*expression)[0]);
  const auto field = parent ? fields_.find({*parent, index}) : fields_.end();
  if (field != fields_.end()) expression = Reference(field->second, expression->GetReturnType());
}

ExpressionPointer Translator::ReadArgument(const Expression& parameter, ExpressionType parent) const {
  const size_t number = ArgumentNamed(parameter.Cast<duckdb::BoundParameterExpression>().Identifier());
  const Argument& argument = arguments_[number];
  const LogicalType& type = parameter.GetReturnType();
  const auto can_adapt = [&] { return argument.adapts && ComparesAlike(context_, argument.type, type, parent); };
  if (!type.IsValid() || !type.IsComplete() || (type != argument.type && !can_adapt())) {
    Decline("it compares a value with one of another kind");
  }
  ExpressionPointer value = Reference(number, argument.type);
  return type == argument.type ? std::move(value)
                               : BoundCastExpression::AddCastToType(context_, std::move(value), type);
}

void Translator::Simplify(ExpressionPointer& expression) {
  if (AsRegister(*expression)) return;
  if (const duckdb::Value* constant = ConstantOf(*expression)) {
    const LogicalType& type = constant->type();
    const bool may_be_long = type.IsNested() || (KindOf(type) == format::Kind::kBytes && !IsExact(type));
    if (may_be_long && constant->ToString().size() > kMaxConstantBytes) Decline("it has too long a constant");
    return;
  }
  if (!ColumnsOf(*expression).empty() || expression->IsAggregate()) {
    return ExpressionIterator::EnumerateChildren(*expression, [&](ExpressionPointer& child) { Simplify(child); });
  }
  if (expression->IsFoldable()) {
    if (!expression->IsConsistent()) Decline("it depends on when it is run");
    expression = duckdb::make_uniq<duckdb::BoundConstantExpression>(
        duckdb::ExpressionExecutor::EvaluateScalar(context_, *expression));
    return Simplify(expression);
  }
  Formula formula = MakeFormula(*expression, /*takes_list=*/BoundCastExpression::IsCast(*expression));
  const Role role = roles_[formula.inputs.at(0).source];
  formula.inputs[0].is_repeated = false;
  const Register target = AddRegister(role);
  scalar_steps_.push_back(MakeScalarStep(std::move(formula), target));
  expression = Reference(target, expression->GetReturnType());
}

ExpressionPointer Translator::CastScalar(const Expression& scalar, const LogicalType& type) {
  if (const duckdb::Value* constant = ConstantOf(scalar)) {
    std::string ignored;
    auto value = constant->TryCastAs(context_, type, &ignored);
    return value ? duckdb::make_uniq<duckdb::BoundConstantExpression>(std::move(*value)) : nullptr;
  }
  ExpressionPointer cast = BoundCastExpression::AddCastToType(context_, scalar.Copy(), type);
  Simplify(cast);
  return cast;
}

bool Translator::IsScalar(const Expression& expression) const {
  if (const duckdb::Value* constant = ConstantOf(expression)) return !constant->IsNull();
  const auto source = AsRegister(expression);
  return source && roles_[*source] != Role::kColumn;
}

std::vector<Register> Translator::ColumnsOf(const Expression& expression) const {
  std::vector<Register> columns;
  ExpressionIterator::VisitExpression<BoundReferenceExpression>(expression,
                                                                [&](const BoundReferenceExpression& reference) {
                                                                  if (roles_[reference.Index()] == Role::kColumn)
                                                                    columns.push_back(reference.Index());
                                                                });
  return columns;
}

Formula Translator::MakeFormula(const Expression& expression, bool takes_list) {
  CheckFormula(expression);
  Formula formula;
  formula.expression = Replaced(expression, [&](Register source, const LogicalType& type) {
    if (roles_[source] == Role::kList && !takes_list) Decline("it has an ANY that is not over a table's column");
    Use(source);
    const auto known = std::ranges::find_if(
        formula.inputs, [&](const Formula::Input& input) { return input.source == source && input.type == type; });
    const size_t index = known - formula.inputs.begin();
    if (known == formula.inputs.end()) formula.inputs.push_back({source, type, roles_[source] == Role::kScalar});
    return Reference(index, type);
  });
  return formula;
}

bool IsUtc(duckdb::ClientContext& context) {
  return HasSetting(context, "TimeZone", {"UTC", "Etc/UTC", "GMT"}) && HasSetting(context, "Calendar", {"gregorian"});
}

ExpressionPointer Reference(Register source, const LogicalType& type) {
  return duckdb::make_uniq<BoundReferenceExpression>(type, source);
}

std::optional<Register> AsRegister(const Expression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::BOUND_REF) return std::nullopt;
  return expression.Cast<BoundReferenceExpression>().Index();
}

ExpressionPointer Replaced(const Expression& expression,
                           const std::function<ExpressionPointer(Register, const LogicalType&)>& replacement) {
  ExpressionPointer copy = expression.Copy();
  const std::function<void(ExpressionPointer&)> visit = [&](ExpressionPointer& part) {
    const auto source = AsRegister(*part);
    if (!source) return ExpressionIterator::EnumerateChildren(*part, visit);
    if (ExpressionPointer other = replacement(*source, part->GetReturnType())) part = std::move(other);
  };
  visit(copy);
  return copy;
}

const Expression* WidenedBy(const Expression& expression) {
  if (!BoundCastExpression::IsCast(expression)) return nullptr;
  const Expression& narrow = *ArgumentsOf(expression)[0];
  const LogicalType& from = narrow.GetReturnType();
  const LogicalType& to = expression.GetReturnType();
  const bool widens = IsExact(from) && IsExact(to) && ScaleOf(from) == ScaleOf(to) &&
                      !BoundCastExpression::CastCanThrow(from, to, /*try_cast=*/false);
  return widens ? &narrow : nullptr;
}

const Expression& WithoutIdleCasts(const Expression& expression) {
  const Expression* inner = &expression;
  while (const Expression* narrow = WidenedBy(*inner)) {
    if (!IsPlainInteger(narrow->GetReturnType()) || !IsPlainInteger(inner->GetReturnType())) break;
    inner = narrow;
  }
  return *inner;
}

}  // namespace fulmar::sql::served
