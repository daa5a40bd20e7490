#include "sql/served/open_values.h"

#include <charconv>
#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>
#include <duckdb/parser/common_table_expression_info.hpp>
#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/query_node/set_operation_node.hpp>
#include <duckdb/parser/tableref/joinref.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>

#include "sql/served/columns.h"
#include "sql/session/parsed_statement.h"

namespace fulmar::sql::served {
namespace {

using duckdb::ExpressionClass;
using duckdb::ExpressionType;
using duckdb::LogicalType;
using duckdb::ParsedExpression;
using Tree = duckdb::unique_ptr<ParsedExpression>;

// No statement can name a parameter with a space.
constexpr std::string_view kNamePrefix = "argument ";

enum class Place : uint8_t { kCompared, kCast, kComputed };

std::vector<Tree*> ChildrenOf(ParsedExpression& expression) {
  std::vector<Tree*> children;
  duckdb::ParsedExpressionIterator::EnumerateChildren(expression, [&](Tree& child) { children.push_back(&child); });
  return children;
}

bool IsFunction(const ParsedExpression& expression, std::initializer_list<const char*> names) {
  if (expression.GetExpressionClass() != ExpressionClass::FUNCTION) return false;
  const duckdb::Identifier& name = expression.Cast<duckdb::FunctionExpression>().FunctionName();
  return std::ranges::any_of(names, [&](const char* each) { return name == each; });
}

// The list in `x = ANY(list)`, or null.
Tree* ListOfAny(ParsedExpression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::SUBQUERY) return nullptr;
  auto& any = expression.Cast<duckdb::SubqueryExpression>();
  duckdb::QueryNode& node = *any.SubqueryMutable()->node;
  if (any.GetSubqueryType() != duckdb::SubqueryType::ANY || any.GetComparisonType() != ExpressionType::COMPARE_EQUAL ||
      node.type != duckdb::QueryNodeType::SELECT_NODE) {
    return nullptr;
  }
  // The parser made this subquery if its call is nowhere in the text.
  auto& selected = node.Cast<duckdb::SelectNode>().select_list;
  if (selected.size() != 1 || selected[0]->HasQueryLocation() || !IsFunction(*selected[0], {"unnest"})) return nullptr;
  return ChildrenOf(*selected[0]).front();
}

class Opener {
 public:
  Opener(duckdb::ClientContext& context, const ServedRequest& request)
      : context_(context), request_(request), uses_(request.values.size()) {}

  void OpenQuery(duckdb::QueryNode& node) {
    for (auto& [name, definition] : node.cte_map.map) OpenQuery(*definition->query_node);
    if (node.type == duckdb::QueryNodeType::SET_OPERATION_NODE) {
      for (auto& child : node.Cast<duckdb::SetOperationNode>().children) OpenQuery(*child);
    } else if (node.type == duckdb::QueryNodeType::SELECT_NODE) {
      auto& select = node.Cast<duckdb::SelectNode>();
      if (select.from_table) OpenTable(*select.from_table);
      if (select.where_clause) OpenPredicate(select.where_clause, /*is_negated=*/false);
      if (select.having) OpenPredicate(select.having, /*is_negated=*/false);
    }
    for (auto& modifier : node.modifiers) {
      if (modifier->type != duckdb::ResultModifierType::LIMIT_MODIFIER) continue;
      auto& limit = modifier->Cast<duckdb::LimitModifier>();
      for (Tree* count : {&limit.limit, &limit.offset}) {
        if (*count) OpenValue(*count, Place::kCompared);
      }
    }
  }

  OpenValues Finish(duckdb::QueryNode& root) && {
    // A parameter may be open in one place and not in another.
    duckdb::ParsedExpressionIterator::EnumerateQueryNodeChildren(root, [&](Tree& expression) { PinLeft(*expression); });
    OpenValues result{.arguments = std::move(arguments_)};
    for (size_t position = 0; position < uses_.size(); ++position) {
      const Use use = uses_[position];
      const bool is_pinned = !use.is_open || use.is_left;
      if (is_pinned || use.needs_type) result.pins.push_back({position, !is_pinned});
    }
    return result;
  }

 private:
  struct Use {
    bool is_open = false;
    bool is_left = false;
    bool needs_type = false;
  };

  void OpenTable(duckdb::TableRef& table) {
    using Type = duckdb::TableReferenceType;
    if (table.type == Type::BASE_TABLE) return;
    if (table.type == Type::SUBQUERY) return OpenQuery(*table.Cast<duckdb::SubqueryRef>().subquery->node);
    // Just to bind a table function may read files.
    if (table.type != Type::JOIN) Decline("it reads something other than a table");
    auto& join = table.Cast<duckdb::JoinRef>();
    OpenTable(*join.left);
    OpenTable(*join.right);
    if (join.condition) OpenPredicate(join.condition, /*is_negated=*/false);
  }

  void OpenPredicate(Tree& predicate, bool is_negated) {
    const ExpressionType type = predicate->GetExpressionType();
    if (Tree* list = ListOfAny(*predicate)) return OpenAny(predicate, *list, is_negated);
    const std::vector<Tree*> children = ChildrenOf(*predicate);
    if (predicate->GetExpressionClass() == ExpressionClass::CONJUNCTION || type == ExpressionType::OPERATOR_NOT) {
      for (Tree* child : children) OpenPredicate(*child, is_negated || type == ExpressionType::OPERATOR_NOT);
    } else if (IsFunction(*predicate, {"~~", "!~~"}) && children.size() == 2) {
      if (!IsFixed(**children[0]) && IsOfType(**children[1], LogicalType::VARCHAR))
        OpenValue(*children[1], Place::kCast);
    } else if (IsFunction(*predicate,
                          {"contains", "list_contains", "list_has", "array_contains", "array_has", "map_contains"})) {
      if (children.size() == 2 && !IsFixed(**children[0]) && IsFixed(**children[1]))
        OpenValue(*children[1], Place::kCompared);
    } else if (predicate->GetExpressionClass() == ExpressionClass::COMPARISON || type == ExpressionType::COMPARE_IN ||
               type == ExpressionType::COMPARE_NOT_IN || type == ExpressionType::COMPARE_BETWEEN) {
      if (std::ranges::all_of(children, [&](Tree* child) { return IsFixed(**child); })) return;
      for (Tree* child : children) {
        if (IsFixed(**child)) OpenValue(*child, Place::kCompared);
      }
    }
  }

  // Makes it an IN. For an empty list, that would give NULL where this gives FALSE, which only a NOT can tell apart.
  // Over a column it becomes list_contains, which likewise differs only under a NOT.
  void OpenAny(Tree& any, Tree& list, bool is_negated) {
    duckdb::vector<Tree> children;
    if (list->GetExpressionClass() == ExpressionClass::COLUMN_REF && !is_negated) {
      children.push_back(std::move(list));
      children.push_back(std::move(any->Cast<duckdb::SubqueryExpression>().GetChildMutable()));
      any = duckdb::make_uniq<duckdb::FunctionExpression>(duckdb::Identifier("list_contains"), std::move(children));
      return OpenPredicate(any, is_negated);
    }
    const auto position = PositionOf(*list);
    const LogicalType type = position ? SqlValueOf(context_, request_, *position).type() : LogicalType::INVALID;
    if (type.id() == duckdb::LogicalTypeId::LIST && !is_negated) {
      uses_[*position].needs_type |= IsNumeric(*position);
      children.push_back(
          AddArgument({.position = position, .type = duckdb::ListType::GetChildType(type), .is_list = true}));
    } else if (list->GetExpressionType() == ExpressionType::ARRAY_CONSTRUCTOR || IsFunction(*list, {"list_value"})) {
      // Strings in a list are text, while those of an IN would adapt.
      for (Tree* element : ChildrenOf(*list)) {
        if (IsOfType(**element, LogicalType::VARCHAR)) {
          *element = duckdb::make_uniq<duckdb::CastExpression>(LogicalType::VARCHAR, std::move(*element));
        }
        children.push_back(std::move(*element));
      }
    }
    if (children.empty()) Decline("it has an ANY over something other than a parameter or a list of values");
    children.insert(children.begin(), std::move(any->Cast<duckdb::SubqueryExpression>().GetChildMutable()));
    any = duckdb::make_uniq<duckdb::OperatorExpression>(ExpressionType::COMPARE_IN, std::move(children));
    OpenPredicate(any, is_negated);
  }

  void OpenValue(Tree& value, Place place, const ParsedExpression* parent = nullptr) {
    if (IsNow(*value)) {
      value = AddArgument({.type = LogicalType::TIMESTAMP_TZ});
    } else if (const auto position = PositionOf(*value, parent)) {
      OpenRequestValue(value, *position, place);
    } else if (value->GetExpressionClass() == ExpressionClass::CAST) {
      OpenValue(value->Cast<duckdb::CastExpression>().ChildMutable(), Place::kCast, value.get());
    } else if (IsFunction(*value, {"+", "-", "*", "to_timestamp", "date_trunc", "time_bucket"})) {
      for (Tree* child : ChildrenOf(*value)) OpenValue(*child, Place::kComputed);
    }
  }

  void OpenRequestValue(Tree& value, size_t position, Place place) {
    Argument argument{.position = position, .type = SqlValueOf(context_, request_, position).type()};
    const bool is_text = argument.type == LogicalType::VARCHAR;
    const bool is_integer = IsPlainInteger(argument.type) && !IsNumeric(position);
    // A string decides which of a function's forms is called, and often what that returns.
    if (argument.type.IsNested() || (is_text && place == Place::kComputed)) return;
    argument.adapts = (is_text || is_integer) && place == Place::kCompared;
    if (is_integer && (argument.adapts || (place == Place::kCast && request_.text != nullptr))) {
      argument.type = LogicalType::BIGINT;
    } else {
      uses_[position].needs_type |= IsNumeric(position) || (is_integer && request_.text != nullptr);
    }
    value = AddArgument(std::move(argument));
  }

  Tree AddArgument(Argument argument) {
    argument.kind = KindOf(argument.type);
    if (argument.position) {
      uses_[*argument.position].is_open = true;
      argument.alternative = request_.values[*argument.position].index();
    }
    auto parameter = duckdb::make_uniq<duckdb::ParameterExpression>();
    parameter->IdentifierMutable() = duckdb::Identifier(fmt::format("{}{}", kNamePrefix, arguments_.size()));
    const Argument& added = arguments_.emplace_back(std::move(argument));
    if (added.adapts) return parameter;
    return duckdb::make_uniq<duckdb::CastExpression>(added.type, std::move(parameter));
  }

  void PinLeft(ParsedExpression& expression) {
    if (const auto position = PositionOf(expression)) uses_[*position].is_left = true;
    if (expression.GetExpressionClass() == ExpressionClass::SUBQUERY) Decline("it has a subquery in an expression");
    for (Tree* child : ChildrenOf(expression)) PinLeft(**child);
  }

  // Whether it is the same in every row.
  bool IsFixed(ParsedExpression& expression) const {
    if (IsNow(expression)) return true;
    const ExpressionClass kind = expression.GetExpressionClass();
    if (kind == ExpressionClass::CONSTANT || kind == ExpressionClass::PARAMETER) return true;
    if (kind == ExpressionClass::CAST) return IsFixed(*expression.Cast<duckdb::CastExpression>().ChildMutable());
    const std::vector<Tree*> children = ChildrenOf(expression);
    return kind == ExpressionClass::FUNCTION && !children.empty() &&
           std::ranges::all_of(children, [&](Tree* child) { return IsFixed(**child); });
  }

  bool IsNow(const ParsedExpression& expression) const {
    if (!IsFunction(expression, {"now"}) || expression.ToString() != "now()") return false;
    // A temporary macro may have taken the name.
    const duckdb::EntryLookupInfo lookup(duckdb::CatalogType::SCALAR_FUNCTION_ENTRY,
                                         duckdb::QualifiedName(duckdb::Identifier("now")));
    return duckdb::Catalog::GetEntry(context_, lookup).internal;
  }

  // Whether the value's digits decide its type.
  bool IsNumeric(size_t position) const {
    const TypeId type = request_.text != nullptr ? request_.text->Literals()[position].type
                                                 : request_.prepared->parameters[position].id;
    return type == TypeId::kNumeric;
  }

  bool IsOfType(const ParsedExpression& expression, const LogicalType& type) const {
    if (const auto position = PositionOf(expression)) return SqlValueOf(context_, request_, *position).type() == type;
    return expression.GetExpressionClass() == ExpressionClass::CONSTANT &&
           expression.Cast<duckdb::ConstantExpression>().GetLiteral().ToValue().type() == type;
  }

  // Which of the request's values the expression is, if any. `cast` is its parent, if that is a cast.
  std::optional<size_t> PositionOf(const ParsedExpression& expression, const ParsedExpression* cast = nullptr) const {
    if (request_.text != nullptr) return PositionOfLiteral(expression, cast);
    if (expression.GetExpressionClass() != ExpressionClass::PARAMETER) return std::nullopt;
    const std::string& name = expression.Cast<duckdb::ParameterExpression>().Identifier().GetIdentifierName();
    size_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    return number >= 1 && number <= uses_.size() ? std::optional(number - 1) : std::nullopt;
  }

  std::optional<size_t> PositionOfLiteral(const ParsedExpression& expression, const ParsedExpression* cast) const {
    if (expression.GetExpressionClass() != ExpressionClass::CONSTANT) return std::nullopt;
    // In DATE '2020-01-01', only the whole has a location.
    const bool is_typed = !expression.HasQueryLocation() && cast != nullptr;
    const duckdb::QueryLocation location = (is_typed ? *cast : expression).GetQueryLocation();
    const auto literals = request_.text->Literals();
    const auto end_of = [](const LiftedText::Literal& literal) { return literal.offset + literal.length; };
    const auto found = std::ranges::lower_bound(literals, location.End(), {}, end_of);
    if (!location.IsValid() || found == literals.end() || end_of(*found) != location.End()) return std::nullopt;

    const auto position = static_cast<size_t>(found - literals.begin());
    const duckdb::Literal& parsed = expression.Cast<duckdb::ConstantExpression>().GetLiteral();
    if (is_typed ? found->type != TypeId::kText || !IsTypedLiteral(*cast, *found) : found->offset != location.Start()) {
      return std::nullopt;
    }
    const std::string_view lifted = found->type == TypeId::kText
                                        ? request_.values[position].As<std::string>()
                                        : request_.text->Text().substr(found->offset, found->length);
    return parsed.text == lifted ? std::optional(position) : std::nullopt;
  }

  // Whether only the name of a type comes before the string. Otherwise it may be the last of several that are joined.
  bool IsTypedLiteral(const ParsedExpression& cast, const LiftedText::Literal& literal) const {
    return request_.text->Text().find('\'', cast.GetQueryLocation().Start()) == literal.offset;
  }

  duckdb::ClientContext& context_;
  const ServedRequest& request_;
  std::vector<Use> uses_;
  std::vector<Argument> arguments_;
};

}  // namespace

OpenValues LeaveValuesOpen(duckdb::ClientContext& context, const ServedRequest& request,
                           duckdb::SelectStatement& tree) {
  Opener opener(context, request);
  opener.OpenQuery(*tree.node);
  return std::move(opener).Finish(*tree.node);
}

size_t ArgumentNamed(const duckdb::Identifier& name) {
  const std::string& text = name.GetIdentifierName();
  if (!text.starts_with(kNamePrefix)) Decline("it has a parameter with no value");
  return std::stoul(text.substr(kNamePrefix.size()));
}

}  // namespace fulmar::sql::served
