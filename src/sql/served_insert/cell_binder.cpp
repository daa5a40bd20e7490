#include "sql/served_insert/cell_binder.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/parser/expression/cast_expression.hpp>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/expression/parameter_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <ranges>

#include "sql/session/parse.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::ExpressionClass;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::ParsedExpression;

constexpr size_t kFirstMark = 7'000'000'000;

// None of these needs a transaction, or looks at the value of a constant while it is bound. `trunc` and the `to_`
// functions are what INTERVAL 5 SECOND is parsed into.
constexpr std::array kFunctions = {"+",
                                   "-",
                                   "*",
                                   "/",
                                   "//",
                                   "%",
                                   "abs",
                                   "trunc",
                                   "to_years",
                                   "to_months",
                                   "to_weeks",
                                   "to_days",
                                   "to_hours",
                                   "to_minutes",
                                   "to_seconds",
                                   "to_milliseconds",
                                   "to_microseconds",
                                   "to_timestamp",
                                   "epoch_ms",
                                   "list_value",
                                   "random",
                                   "uuid",
                                   "uuidv4",
                                   "uuidv7",
                                   "gen_random_uuid"};
constexpr std::array kNamesOfNow = {"now", "get_current_timestamp", "transaction_timestamp"};

std::string MarkOf(size_t index, TypeId type) {
  return fmt::format("{}{}", kFirstMark + index, type == TypeId::kNumeric ? ".5" : "");
}

size_t LeadingNumber(std::string_view text) {
  size_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

bool IsCallOf(const ParsedExpression& expression, std::span<const char* const> names) {
  if (expression.GetExpressionClass() != ExpressionClass::FUNCTION) return false;
  const auto& call = expression.Cast<duckdb::FunctionExpression>();
  return !call.Distinct() && !call.Filter() && (!call.OrderBy() || call.OrderBy()->orders.empty()) &&
         !call.ExportState() && std::ranges::none_of(call.GetArguments(), &duckdb::FunctionArgument::HasName) &&
         std::ranges::any_of(names, [&](const char* name) { return call.FunctionName() == name; });
}

bool IsPlainCast(const ParsedExpression& expression) {
  return expression.GetExpressionClass() == ExpressionClass::CAST &&
         !expression.Cast<duckdb::CastExpression>().IsTryCast();
}

// DuckDB may do arithmetic on constants in another width than on references, which only these types would show.
bool ShowsWidth(const LogicalType& type) {
  return duckdb::TypeVisitor::Contains(type, [](const LogicalType& part) {
    return part.id() == LogicalTypeId::BIT || part.id() == LogicalTypeId::BLOB || part.id() == LogicalTypeId::UNION;
  });
}

}  // namespace

void RequireForServing(bool holds) {
  if (!holds) throw Error(sqlstate::kUnsupported, "the statement is not served");
}

duckdb::unique_ptr<duckdb::SQLStatement> ParseWithMarks(const Operands& operands) {
  const ServedRequest& request = operands.Request();
  if (request.prepared != nullptr) return std::get<action::Query>(request.prepared->action).tree->Copy();
  std::string marked;
  size_t copied = 0;
  for (size_t i = 0; const LiftedText::Literal& literal : request.text->Literals()) {
    const std::string mark = MarkOf(i++, literal.type);
    marked.append(request.text->Text().substr(copied, literal.offset - copied));
    marked.append(literal.type == TypeId::kText ? QuoteLiteral(mark) : mark);
    copied = literal.offset + literal.length;
  }
  return ParseQuery(operands.Context(), marked.append(request.text->Text().substr(copied))).tree->Copy();
}

CellBinder::CellBinder(duckdb::Binder& statement_binder, const Operands& operands)
    : ExpressionBinder(statement_binder, operands.Context()),
      operands_(operands),
      has_marks_(operands.Request().text != nullptr),
      times_met_(has_marks_ ? operands.NowIndex() : 0) {
  duckdb::Value zone;
  is_zone_utc_ = context.TryGetCurrentSetting("TimeZone", zone) && zone.ToString() == "UTC";
}

Cell CellBinder::BindValue(const ParsedExpression& expression, const LogicalType& column_type) {
  Cell cell = BindSource(expression, column_type);
  if (!cell.computation) {
    cell.casts.push_back(column_type);
    const Type type = operands_.TypeAt(cell.operand);
    if (!type.is_array) cell.direct = DirectCopy(type.id, cell.casts, is_zone_utc_);
    return cell;
  }
  if (!cell.computation->IsConstant()) {
    RequireForServing(!ShowsWidth(column_type));
    return cell;
  }
  format::Column constant = EmptyColumn(column_type);
  CellWriter(operands_, SIZE_MAX).Append(cell, constant);
  return {.constant = std::make_shared<format::Column>(std::move(constant))};
}

Cell CellBinder::BindSelected(const ParsedExpression& expression, const LogicalType& column_type) {
  if (!IsCallOf(expression, std::array{"unnest"})) return BindValue(expression, column_type);
  const auto& call = expression.Cast<duckdb::FunctionExpression>();
  RequireForServing(call.GetArguments().size() == 1 && call.GetQualifiedName().Schema().empty());
  Cell cell = BindSource(call.GetArguments().front().GetExpression(), LogicalTypeId::INVALID);
  cell.element_target = column_type;
  if (cell.computation) {
    RequireForServing(cell.computation->ResultType().id() == LogicalTypeId::LIST && !ShowsWidth(column_type));
    return cell;
  }
  const Type type = operands_.TypeAt(cell.operand);
  RequireForServing(type.is_array || !cell.casts.empty());
  std::vector<LogicalType> targets;
  for (const LogicalType& cast : cell.casts) {
    RequireForServing(cast.id() == LogicalTypeId::LIST);
    targets.push_back(duckdb::ListType::GetChildType(cast));
  }
  targets.push_back(column_type);
  if (type.is_array) cell.direct = DirectCopy(type.id, targets, is_zone_utc_);
  return cell;
}

Cell CellBinder::BindDefault(const ParsedExpression& expression, const LogicalType& column_type) {
  const bool had_marks = std::exchange(has_marks_, false);
  Cell cell = BindValue(expression, column_type);
  has_marks_ = had_marks;
  return cell;
}

bool CellBinder::HasMetEachLiteralOnce() const {
  return std::ranges::all_of(times_met_, [](size_t times) { return times == 1; });
}

duckdb::BindResult CellBinder::BindExpression(duckdb::unique_ptr<ParsedExpression>& expression, duckdb::idx_t depth,
                                              bool is_root) {
  if (const std::optional<size_t> operand = FindOperand(*expression)) {
    const LogicalType type = operands_.SqlValueAt(Meet(*operand)).type();
    RequireForServing(type.id() != LogicalTypeId::FLOAT);
    return duckdb::BindResult(duckdb::make_uniq<duckdb::BoundReferenceExpression>(type, *operand));
  }
  if (IsPlainCast(*expression)) {
    const bool is_of_constant =
        expression->Cast<duckdb::CastExpression>().Child().GetExpressionClass() == ExpressionClass::CONSTANT;
    RequireForServing(is_of_constant || !ShowsWidth(TargetOf(*expression)));
  } else {
    RequireForServing(expression->GetExpressionClass() == ExpressionClass::CONSTANT ||
                      expression->GetExpressionType() == duckdb::ExpressionType::ARRAY_CONSTRUCTOR ||
                      (IsCallOf(*expression, kFunctions) && IsBuiltIn(*expression)));
  }
  return ExpressionBinder::BindExpression(expression, depth, is_root);
}

// An operand that is only cast is not bound, since its type may vary, as that of an integer literal does with its size.
Cell CellBinder::BindSource(const ParsedExpression& expression, const LogicalType& target) {
  std::vector<const ParsedExpression*> casts;
  const ParsedExpression* source = &expression;
  for (; IsPlainCast(*source); source = &source->Cast<duckdb::CastExpression>().Child()) casts.push_back(source);
  const std::optional<size_t> operand = FindOperand(*source);
  if (!operand) return {.computation = std::make_shared<Computation>(BindCopy(expression, target))};
  Cell cell{.operand = Meet(*operand)};
  for (const ParsedExpression* cast : std::views::reverse(casts)) cell.casts.push_back(TargetOf(*cast));
  return cell;
}

duckdb::unique_ptr<duckdb::Expression> CellBinder::BindCopy(const ParsedExpression& expression,
                                                            const LogicalType& target) {
  auto copy = expression.Copy();
  const LogicalType outer_target = std::exchange(target_type, target);
  auto bound = Bind(copy);
  target_type = outer_target;
  return bound;
}

LogicalType CellBinder::TargetOf(const ParsedExpression& cast) {
  const auto of_null = cast.Copy();
  of_null->Cast<duckdb::CastExpression>().ChildMutable() = duckdb::ConstantExpression::Null();
  return BindCopy(*of_null, LogicalTypeId::INVALID)->GetReturnType();
}

std::optional<size_t> CellBinder::FindOperand(const ParsedExpression& expression) {
  switch (expression.GetExpressionClass()) {
    case ExpressionClass::PARAMETER: {
      const size_t index =
          LeadingNumber(expression.Cast<duckdb::ParameterExpression>().Identifier().GetIdentifierName()) - 1;
      RequireForServing(index < operands_.NowIndex());
      return index;
    }
    case ExpressionClass::CONSTANT: {
      const std::string& text = expression.Cast<duckdb::ConstantExpression>().GetLiteral().text;
      const size_t index = LeadingNumber(text) - kFirstMark;
      const bool is_mark =
          has_marks_ && index < operands_.NowIndex() && text == MarkOf(index, operands_.TypeAt(index).id);
      return is_mark ? std::optional(index) : std::nullopt;
    }
    case ExpressionClass::COLUMN_REF: {
      const auto& name = expression.Cast<duckdb::ColumnRefExpression>();
      RequireForServing(!name.IsQualified() && name.GetColumnName() == "current_timestamp");
      return operands_.NowIndex();
    }
    default:
      if (!IsCallOf(expression, kNamesOfNow)) return std::nullopt;
      RequireForServing(expression.Cast<duckdb::FunctionExpression>().GetArguments().empty() && IsBuiltIn(expression));
      return operands_.NowIndex();
  }
}

size_t CellBinder::Meet(size_t operand) {
  if (operand < times_met_.size()) ++times_met_[operand];
  return operand;
}

// A macro may hide a function.
bool CellBinder::IsBuiltIn(const ParsedExpression& call) {
  const duckdb::EntryLookupInfo lookup(duckdb::CatalogType::SCALAR_FUNCTION_ENTRY,
                                       call.Cast<duckdb::FunctionExpression>().GetQualifiedName());
  const auto entry = binder.GetCatalogEntry(lookup, duckdb::OnEntryNotFound::RETURN_NULL);
  return entry && entry->internal;
}

}  // namespace fulmar::sql
