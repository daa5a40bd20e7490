// The part of ExpressionLowerer for columns, their fields, lists and maps.

#include <algorithm>
#include <duckdb/function/scalar/struct_utils.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <limits>

#include "sql/scan/expression_lowerer.h"
#include "sql/scan/value_tests.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionType;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using engine::Operation;
using engine::Type;
using format::ValueSet;
using Lowered = ExpressionLowerer::Lowered;

bool CallsAny(const Expression& expression, std::initializer_list<const char*> names, size_t arguments) {
  return std::ranges::any_of(names, [&](const char* name) { return IsCall(expression, name, arguments); });
}

const LogicalType& TypeOfFirst(const Expression& call) { return ArgumentsOf(call)[0]->GetReturnType(); }

bool IsOverlap(const Expression& call) { return CallsAny(call, {"&&", "list_has_any", "array_has_any"}, 2); }

bool IsListComparison(const Expression& call) {
  return (IsOverlap(call) || CallsAny(call, {"@>", "<@", "list_has_all", "array_has_all"}, 2)) &&
         TypeOfFirst(call).id() == LogicalTypeId::LIST;
}

bool IsPosition(const Expression& call) {
  return CallsAny(call, {"list_position", "list_indexof", "array_position", "array_indexof"}, 2);
}

Type TypeOf(const LogicalType& type) {
  if (type.IsNested()) return Type::kNested;
  const format::Kind kind = EmptyColumn(type).kind;
  return kind == format::Kind::kBytes ? Type::kText : kind == format::Kind::kReal ? Type::kReal : Type::kInteger;
}

bool IsList(const LogicalType& type) {
  return type.id() == LogicalTypeId::LIST || type.id() == LogicalTypeId::MAP || type.id() == LogicalTypeId::ARRAY;
}

const LogicalType& ElementType(const LogicalType& list) {
  return list.id() == LogicalTypeId::ARRAY ? duckdb::ArrayType::GetChildType(list)
                                           : duckdb::ListType::GetChildType(list);
}

// Whether the engine can take a stored value for its cast.
bool IsIdleCast(const LogicalType& from, const LogicalType& to) {
  if (from == to || (from.id() == LogicalTypeId::FLOAT && to.id() == LogicalTypeId::DOUBLE)) return true;
  const auto is_integer = [](const LogicalType& type) { return type.IsIntegral() && IsExactNumber(type); };
  return is_integer(from) && is_integer(to) && TypeOf(from) == Type::kInteger &&
         !duckdb::BoundCastExpression::CastCanThrow(from, to, /*try_cast=*/false);
}

// Passes over the casts of a list that change nothing in how it is stored.
const Expression& WithoutListCasts(const ExpressionLowerer& lowerer, const Expression& expression) {
  const Expression& list = lowerer.Resolve(expression);
  const bool is_idle = duckdb::BoundCastExpression::IsCast(list) && list.GetReturnType().id() == LogicalTypeId::LIST &&
                       IsList(TypeOfFirst(list)) &&
                       IsIdleCast(ElementType(TypeOfFirst(list)), ElementType(list.GetReturnType()));
  return is_idle ? WithoutListCasts(lowerer, *ArgumentsOf(list)[0]) : list;
}

// Null unless the expression is a constant other than NULL.
const duckdb::Value* KnownValue(const Expression& expression) {
  const duckdb::Value* constant = ConstantOf(expression);
  return constant != nullptr && !constant->IsNull() ? constant : nullptr;
}

}  // namespace

bool IsMembership(const Expression& expression) {
  return CallsAny(expression, {"list_contains", "list_has", "array_contains", "array_has", "contains", "map_contains"},
                  2) &&
         IsList(TypeOfFirst(expression));
}

bool IsNestedTest(const Expression& expression) {
  const ExpressionType type = expression.GetExpressionType();
  if (type == ExpressionType::OPERATOR_IS_NULL || type == ExpressionType::OPERATOR_IS_NOT_NULL) {
    return TypeOfFirst(expression).IsNested() || IsPosition(*ArgumentsOf(expression)[0]);
  }
  return IsMembership(expression) || IsListComparison(expression);
}

Lowered ExpressionLowerer::Stored(const Expression& expression) {
  const Expression& column = Resolve(expression);
  if (column.GetExpressionClass() == ExpressionClass::BOUND_REF) {
    const size_t position = column.Cast<duckdb::BoundReferenceExpression>().Index();
    if (position >= program_.Table().Definition().columns.size()) return std::nullopt;
    return program_.Column(position, TypeOf(column.GetReturnType()));
  }
  if (elements_ && column.GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF &&
      column.Cast<duckdb::BoundColumnRefExpression>().Binding() == elements_->first) {
    return elements_->second;
  }
  duckdb::idx_t field = 0;
  if (column.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION ||
      !duckdb::TryGetStructExtractChildIndex(column.Cast<duckdb::BoundFunctionExpression>(), field)) {
    return std::nullopt;
  }
  const Lowered parent = Stored(*ArgumentsOf(column)[0]);
  return parent ? Lowered(program_.Child(*parent, field, TypeOf(column.GetReturnType()))) : std::nullopt;
}

Lowered ExpressionLowerer::StoredList(const Expression& expression) {
  return IsList(expression.GetReturnType()) ? Stored(WithoutListCasts(*this, expression)) : std::nullopt;
}

std::optional<ExpressionLowerer::Members> ExpressionLowerer::MembersOf(const Expression& list) {
  const Lowered column = StoredList(list);
  if (!column) return std::nullopt;
  const LogicalType& stored = WithoutListCasts(*this, list).GetReturnType();
  const engine::NodeId elements = program_.Child(*column, 0, TypeOf(ElementType(stored)));
  if (list.GetReturnType().id() != LogicalTypeId::MAP) {
    return HasOrderedKeys(ElementType(list.GetReturnType())) ? std::optional(Members{*column, elements}) : std::nullopt;
  }
  const LogicalType& key = duckdb::MapType::KeyType(stored);
  if (!HasOrderedKeys(key)) return std::nullopt;
  return Members{*column, program_.Child(elements, 0, TypeOf(key))};
}

Lowered ExpressionLowerer::HasMember(Members members, ValueSet values, bool negated) {
  return Apply(negated ? Operation::kNoElement : Operation::kAnyElement,
               {members.list, program_.In(members.values, std::move(values))});
}

std::optional<ExpressionLowerer::Subject> ExpressionLowerer::SubjectOf(const Expression& expression) {
  const Expression& tested = Resolve(expression);
  if (!IsCall(tested, "map_extract_value", 2)) {
    const Lowered value = Value(tested);
    return value ? std::optional(Subject{*value}) : std::nullopt;
  }
  const std::optional<Members> keys = MembersOf(*ArgumentsOf(tested)[0]);
  const duckdb::Value* constant = KnownValue(*ArgumentsOf(tested)[1]);
  const auto key = keys && constant != nullptr ? KeyFor(keys->values, *constant) : std::nullopt;
  if (!key || !HasOrderedKeys(tested.GetReturnType())) return std::nullopt;
  const engine::NodeId entries = program_.Child(keys->list, 0, Type::kNested);
  return Subject{program_.Child(entries, 1, TypeOf(tested.GetReturnType())), keys->list,
                 program_.In(keys->values, ValueSet::Equal(*key))};
}

Lowered ExpressionLowerer::In(const Subject& subject, ValueSet values) {
  const bool accepts_null = values.accepts_null;
  const engine::NodeId passes = program_.In(subject.value, std::move(values));
  if (!subject.map) return passes;
  const Lowered in_entry = Apply(Operation::kAnyElement, {subject.map, program_.And({subject.has_key, passes})});
  if (!accepts_null) return in_entry;
  const Lowered lacks_key = Apply(Operation::kNoElement, {subject.map, subject.has_key});
  if (!in_entry || !lacks_key) return std::nullopt;
  return program_.Or({*in_entry, *lacks_key, program_.In(*subject.map, {.accepts_null = true})});
}

Lowered ExpressionLowerer::Like(const Subject& subject, engine::LikePattern pattern, bool negated) {
  const engine::NodeId passes = program_.Like(subject.value, std::move(pattern), negated);
  return subject.map ? Apply(Operation::kAnyElement, {subject.map, program_.And({subject.has_key, passes})}) : passes;
}

Lowered ExpressionLowerer::ListPredicate(const Expression& predicate, bool negated) {
  if (IsListComparison(predicate)) return ListComparison(predicate, negated);
  const auto has_member = [&](const Expression& call, bool lacks) -> Lowered {
    const std::optional<Members> members = MembersOf(*ArgumentsOf(call)[0]);
    const duckdb::Value* constant = KnownValue(*ArgumentsOf(call)[1]);
    const auto key = members && constant != nullptr ? KeyFor(members->values, *constant) : std::nullopt;
    return key ? HasMember(*members, ValueSet::Equal(*key), lacks) : std::nullopt;
  };
  if (IsMembership(predicate)) return has_member(predicate, negated);

  const bool wants_null = (predicate.GetExpressionType() == ExpressionType::OPERATOR_IS_NULL) != negated;
  const Expression& tested = *ArgumentsOf(predicate)[0];
  const bool is_position = IsPosition(tested);
  const Lowered column = is_position ? StoredList(*ArgumentsOf(tested)[0]) : Stored(tested);
  if (!column) return std::nullopt;
  const engine::NodeId null_test =
      program_.In(*column, wants_null ? ValueSet{.accepts_null = true} : ValueSet::Every(0));
  if (!is_position) return null_test;
  const Lowered membership = has_member(tested, wants_null);
  return membership && wants_null ? Lowered(program_.Or({*membership, null_test})) : membership;
}

// These functions pass over the NULLs in both lists.
Lowered ExpressionLowerer::ListComparison(const Expression& call, bool negated) {
  const auto& arguments = ArgumentsOf(call);
  const bool column_is_first = ConstantOf(*arguments[0]) == nullptr;
  const std::optional<Members> members = MembersOf(*arguments[column_is_first ? 0 : 1]);
  const duckdb::Value* constant = KnownValue(*arguments[column_is_first ? 1 : 0]);
  if (!members || constant == nullptr) return std::nullopt;
  std::vector<format::Key> keys;
  for (const duckdb::Value& element : duckdb::ListValue::GetChildren(*constant)) {
    if (element.IsNull()) continue;
    auto key = KeyFor(members->values, element);
    if (!key) return std::nullopt;
    keys.push_back(std::move(*key));
  }
  if (IsOverlap(call)) return HasMember(*members, ValueSet::AnyOf(std::move(keys)), negated);
  if (keys.empty()) return std::nullopt;
  if (column_is_first == IsCall(call, "<@", 2)) {
    return HasMember(*members, ValueSet::AnyOf(keys).Complement(keys[0]), !negated);
  }
  std::vector<engine::NodeId> parts;
  for (const format::Key& key : keys) {
    const Lowered part = HasMember(*members, ValueSet::Equal(key), negated);
    if (!part) return std::nullopt;
    parts.push_back(*part);
  }
  return negated ? program_.Or(parts) : program_.And(parts);
}

Lowered ExpressionLowerer::ListFunction(const Expression& call) {
  const auto& arguments = ArgumentsOf(call);
  if (arguments.empty() || !IsList(TypeOfFirst(call))) return std::nullopt;
  const duckdb::Value* second = arguments.size() == 2 ? KnownValue(*arguments[1]) : nullptr;
  if (CallsAny(call, {"len", "length", "array_length", "cardinality"}, 1) ||
      (IsCall(call, "array_length", 2) && second != nullptr && second->GetValue<int64_t>() == 1)) {
    const Lowered length = Apply(Operation::kLength, {StoredList(*arguments[0])});
    // A UBIGINT is held with its top bit flipped.
    const bool is_unsigned = call.GetReturnType().id() == LogicalTypeId::UBIGINT;
    return is_unsigned ? ApplyConstant(Operation::kAdd, length, std::numeric_limits<int64_t>::min()) : length;
  }
  if (second == nullptr || TypeOfFirst(call).id() != LogicalTypeId::LIST) return std::nullopt;
  if (CallsAny(call, {"list_aggr", "list_aggregate", "array_aggr", "array_aggregate"}, 2)) {
    return ListAggregate(*arguments[0], duckdb::StringUtil::Lower(second->ToString()));
  }
  if (!CallsAny(call, {"array_extract", "list_extract", "list_element"}, 2)) return std::nullopt;
  const std::optional<Members> members = MembersOf(*arguments[0]);
  return members ? Apply(Operation::kElement, {members->list, members->values, Constant(*second)}) : std::nullopt;
}

Lowered ExpressionLowerer::ListAggregate(const Expression& list, const std::string& name) {
  const std::optional<Members> members = MembersOf(list);
  if (!members || program_[members->values].type != Type::kInteger) return std::nullopt;
  if (name == "min") return Apply(Operation::kListMinimum, {members->list, members->values});
  if (name == "max") return Apply(Operation::kListMaximum, {members->list, members->values});
  if (name != "sum" || !IsExactNumber(ElementType(list.GetReturnType()))) return std::nullopt;
  return Apply(Operation::kListSum, {members->list, members->values});
}

Lowered ExpressionLowerer::Unnest(duckdb::ColumnBinding binding, const Expression& list) {
  const Lowered column = StoredList(list);
  if (!column) return std::nullopt;
  const Type type = TypeOf(ElementType(WithoutListCasts(*this, list).GetReturnType()));
  elements_ = {binding, program_.Child(*column, 0, type)};
  return column;
}

bool ExpressionLowerer::NeedsRepeating(const Expression& expression) {
  if (!elements_) return false;
  const Expression& resolved = Resolve(expression);
  if (const auto known = needs_repeating_.find(&resolved); known != needs_repeating_.end()) return known->second;
  bool is_of_row = resolved.GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF;
  duckdb::ExpressionIterator::EnumerateChildren(resolved,
                                                [&](const Expression& child) { is_of_row &= NeedsRepeating(child); });
  return needs_repeating_[&resolved] = is_of_row;
}

Lowered ExpressionLowerer::Repeated(const std::function<Lowered()>& lower_for_rows) {
  const auto elements = std::exchange(elements_, std::nullopt);
  const Lowered node = lower_for_rows();
  elements_ = elements;
  const bool is_constant =
      node && (program_[*node].operation == Operation::kConstant || program_[*node].operation == Operation::kNull);
  return is_constant ? node : Apply(Operation::kRepeated, {node});
}

}  // namespace fulmar::sql
