#include "sql/served/condition.h"

#include "sql/scan/value_tests.h"
#include "sql/served/columns.h"
#include "sql/served/translator.h"

namespace fulmar::sql::served {
namespace {

using format::ValueSet;

template <typename T>
T Required(std::optional<T> lowered) {
  if (!lowered) Decline("the native engine can't prove that it would give DuckDB's result");
  return *lowered;
}

format::Key KeyAt(const format::Column& column, size_t row, bool is_integer) {
  if (!is_integer || column.kind != format::Kind::kBytes) return column.KeyAt(row);
  const format::Int128 wide = IntegerAt(column, row);
  if (wide != static_cast<int64_t>(wide)) Decline("it compares with a very large number");
  return static_cast<int64_t>(wide);
}

}  // namespace

Operand Operand::Of(const duckdb::Expression& scalar) {
  Operand operand{.source = AsRegister(scalar), .constant = {.kind = KindOf(scalar.GetReturnType())}};
  if (!operand.source) AppendValue(operand.constant, *ConstantOf(scalar));
  return operand;
}

engine::NodeId Condition::Lower(const Run& run, engine::Program& program, ExpressionLowerer& lowerer) const {
  if (kind == Kind::kFixed) return Required(lowerer.Predicate(*expression, is_negated));
  if (kind == Kind::kAll || kind == Kind::kAny) {
    std::vector<engine::NodeId> lowered;
    lowered.reserve(parts.size());
    for (const Condition& part : parts) lowered.push_back(part.Lower(run, program, lowerer));
    const engine::NodeId combined = kind == Kind::kAll ? program.And(lowered) : program.Or(lowered);
    if (program[combined].tree_size > engine::kMaxTreeSize) Decline("it has too large a filter");
    return combined;
  }
  const auto is_integer = [&](engine::NodeId value) { return program[value].type == engine::Type::kInteger; };
  if (kind == Kind::kHasMember) {
    const ExpressionLowerer::Members members = Required(lowerer.MembersOf(*expression));
    const format::Key member = KeyAt(operands[0].In(run), 0, is_integer(members.values));
    return Required(lowerer.HasMember(members, ValueSet::Equal(member), is_negated));
  }
  const ExpressionLowerer::Subject tested = Required(lowerer.SubjectOf(*expression));
  if (kind != Kind::kLike && kind != Kind::kHasText)
    return Required(lowerer.In(tested, Accepted(run, is_integer(tested.value))));
  const std::string_view pattern = operands[0].In(run).Bytes(0);
  if (kind == Kind::kHasText) return Required(lowerer.Like(tested, {{"", std::string(pattern), ""}}, is_negated));
  if (pattern.find('_') != std::string_view::npos) Decline("it has a LIKE with _");
  return Required(lowerer.Like(tested, engine::LikePattern::Parse(pattern), is_negated));
}

format::Interval Condition::Leaves(const Run& run, const duckdb::Expression& tested, format::Interval values) const {
  if (kind == Kind::kAny) {
    format::Interval all;
    for (const Condition& part : parts) {
      if (const format::Interval left = part.Leaves(run, tested, values); !left.Empty()) all.Include(left);
    }
    return all;
  }
  for (const Condition& part : parts) values = part.Leaves(run, tested, values);
  if (!IsBound() || operands[0].In(run).kind != format::Kind::kInteger || !expression->Equals(tested)) return values;
  const int64_t bound = operands[0].In(run).values[0];
  const bool includes_bound = (kind == Kind::kAtMost) != is_negated;
  if (!includes_bound && (is_negated ? values.high <= bound : values.low >= bound)) return {};
  const int64_t step = includes_bound ? 0 : 1;
  if (is_negated) return {std::max(values.low, bound + step), values.high};
  return {values.low, std::min(values.high, bound - step)};
}

ValueSet Condition::Accepted(const Run& run, bool is_integer) const {
  if (kind != Kind::kIn) {
    const format::Key bound = KeyAt(operands[0].In(run), 0, is_integer);
    return is_negated ? ValueSet::Above(bound, kind == Kind::kBelow) : ValueSet::Below(bound, kind == Kind::kAtMost);
  }
  std::vector<format::Key> keys;
  for (const Operand& operand : operands) {
    const format::Column& values = operand.In(run);
    for (size_t row = 0; row < values.Rows(); ++row) keys.push_back(KeyAt(values, row, is_integer));
  }
  if (!is_negated) return ValueSet::AnyOf(std::move(keys));
  const format::Key like = keys.at(0);
  return ValueSet::AnyOf(std::move(keys)).Complement(like);
}

}  // namespace fulmar::sql::served
