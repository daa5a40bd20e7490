#include "sql/served/table_planner.h"

#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/expression/list.hpp>

#include "sql/catalog/table_access.h"
#include "sql/scan/partition_conditions.h"
#include "sql/scan/scan_plan.h"
#include "sql/scan/value_tests.h"
#include "sql/served/columns.h"
#include "sql/types.h"

namespace fulmar::sql::served {
namespace {

using duckdb::Expression;
using duckdb::ExpressionType;
using duckdb::LogicalTypeId;
using Kind = Condition::Kind;

// The kind of a test whose first argument is the tested one, and whether it is negated.
std::optional<std::pair<Kind, bool>> KindOfTest(ExpressionType type) {
  switch (type) {
    case ExpressionType::COMPARE_EQUAL:
    case ExpressionType::COMPARE_IN:
      return {{Kind::kIn, false}};
    case ExpressionType::COMPARE_NOTEQUAL:
    case ExpressionType::COMPARE_NOT_IN:
      return {{Kind::kIn, true}};
    case ExpressionType::COMPARE_LESSTHAN:
      return {{Kind::kBelow, false}};
    case ExpressionType::COMPARE_GREATERTHANOREQUALTO:
      return {{Kind::kBelow, true}};
    case ExpressionType::COMPARE_LESSTHANOREQUALTO:
      return {{Kind::kAtMost, false}};
    case ExpressionType::COMPARE_GREATERTHAN:
      return {{Kind::kAtMost, true}};
    default:
      return std::nullopt;
  }
}

bool IsCastToInstant(const Expression& expression) {
  return duckdb::BoundCastExpression::IsCast(expression) &&
         expression.GetReturnType().id() == LogicalTypeId::TIMESTAMP_TZ &&
         ArgumentsOf(expression)[0]->GetReturnType().id() == LogicalTypeId::TIMESTAMP;
}

// What is tested, and the scalars that it is tested against.
struct Sides {
  // Only a bare column can be looked up or pruned by, so a cast of one is moved to the other side.
  void MoveCasts(Translator& translator) {
    if (IsCastToInstant(*tested) && IsUtc(translator.Context())) tested = ArgumentsOf(*tested)[0].get();
    tested = &WithoutIdleCasts(*tested);
    const Expression* narrow = WidenedBy(*tested);
    if (narrow == nullptr) return;
    std::vector<ExpressionPointer> cast;
    for (const ExpressionPointer& scalar : scalars) {
      if (!cast.emplace_back(translator.CastScalar(*scalar, narrow->GetReturnType()))) return;
    }
    tested = narrow;
    scalars = std::move(cast);
  }

  const Expression* tested = nullptr;
  std::vector<ExpressionPointer> scalars;
};

}  // namespace

TablePlanner::TablePlanner(Translator& translator, duckdb::LogicalGet& get, const catalog::Snapshot& snapshot)
    : translator_(translator) {
  const ScanPlan* scan = ScanPlan::Of(get);
  if (scan == nullptr) Decline("it reads something other than a table");
  entry_ = &scan->table;
  portion_ = scan->rollup;
  table_ = portion_ ? portion_->rows : snapshot.FindTable(scan->program.Table().Definition().id);
  if (!table_) Decline("it reads something other than a table");

  const auto& mentioned = get.GetColumnIds();
  for (size_t i = 0; i < mentioned.size(); ++i) {
    const size_t position = mentioned[i].GetPrimaryIndex();
    if (duckdb::IsVirtualColumn(position)) continue;
    translator.Define({get.table_index, duckdb::ProjectionIndex(i)},
                      AddColumn(position, {}, get.GetColumnType(mentioned[i])));
  }
}

Register TablePlanner::AddColumn(size_t position, format::ColumnPath path, const duckdb::LogicalType& type) {
  const Register target = translator_.AddRegister();
  columns_->push_back({position, target, EmptyColumn(type).kind, path});
  if (type.id() != LogicalTypeId::STRUCT) return target;
  for (path.push_back(0); const auto& [name, field] : duckdb::StructType::GetChildTypes(type)) {
    translator_.DefineField(target, path.back(), AddColumn(position, path, field));
    ++path.back();
  }
  return target;
}

ExpressionPointer TablePlanner::ExpressionOf(const TableColumn& column, const duckdb::LogicalType& type) const {
  if (column.path.empty()) return Reference(column.position, type);
  ExpressionPointer field = Reference(column.position, entry_->GetColumn(duckdb::LogicalIndex(column.position)).Type());
  for (const uint32_t index : column.path) {
    duckdb::vector<ExpressionPointer> arguments;
    arguments.push_back(std::move(field));
    arguments.push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value::BIGINT(index + 1)));
    field = duckdb::FunctionBinder(translator_.Context())
                .BindScalarFunction(duckdb::Identifier(DEFAULT_SCHEMA), duckdb::Identifier("struct_extract_at"),
                                    std::move(arguments));
  }
  return field;
}

void TablePlanner::DropUnusedColumns() {
  std::erase_if(*columns_, [&](const TableColumn& column) { return !translator_.IsUsed(column.target); });
  for (const TableColumn& column : *columns_) {
    if (column.kind == format::Kind::kList || column.kind == format::Kind::kStruct)
      Decline("it reads a whole list or struct");
  }
}

std::vector<Register> TablePlanner::KeyRegisters() const {
  std::vector<Register> registers;
  for (const format::ColumnId id : table_->Definition().primary_key) {
    const auto found = std::ranges::find(*columns_, table_->Definition().PositionOf(id), &TableColumn::position);
    if (found == columns_->end()) return {};
    registers.push_back(found->target);
  }
  return registers;
}

ExpressionPointer TablePlanner::InTable(const Expression& expression) const {
  bool reads_others = false;
  ExpressionPointer result = Replaced(expression, [&](Register source, const duckdb::LogicalType& type) {
    const auto found = std::ranges::find(*columns_, source, &TableColumn::target);
    reads_others |= found == columns_->end();
    return reads_others ? nullptr : ExpressionOf(*found, type);
  });
  return reads_others ? nullptr : std::move(result);
}

std::vector<std::vector<Operand>> TablePlanner::TakeKey(Conjuncts& conjuncts) {
  // A lookup would find rows of the other portions.
  if (portion_) return {};
  const catalog::TableDefinition& definition = table_->Definition();
  std::vector<std::vector<Operand>> key;
  std::vector<const Expression*> covered;
  for (const format::ColumnId id : definition.primary_key) {
    const auto take = [&](const ExpressionPointer& conjunct) {
      std::optional<Condition> test = MakeTest(*conjunct, /*is_negated=*/false);
      const bool lists_values = test && test->kind == Kind::kIn && !test->is_negated &&
                                AsRegister(*test->expression) == definition.PositionOf(id);
      if (lists_values) key.push_back(std::move(test->operands));
      return lists_values;
    };
    const auto found = std::ranges::find_if(conjuncts, take);
    if (found == conjuncts.end()) return {};
    covered.push_back(found->get());
  }
  std::erase_if(conjuncts, [&](const auto& conjunct) { return std::ranges::count(covered, conjunct.get()) > 0; });
  return key;
}

TableFilter TablePlanner::TakeFilter(Conjuncts& conjuncts) {
  TableFilter filter{.table = Id()};
  if (portion_) filter = {Id(), {}, portion_->rollup, portion_->portion, portion_->label};
  Conjuncts left;
  for (ExpressionPointer& conjunct : conjuncts) {
    if (std::optional<Condition> condition = MakeCondition(*conjunct, /*is_negated=*/false)) {
      filter.conditions.push_back(std::move(*condition));
    } else {
      left.push_back(std::move(conjunct));
    }
  }
  conjuncts = std::move(left);
  FindPartitionLevels(filter.conditions);
  return filter;
}

std::optional<Condition> TablePlanner::MakeCondition(const Expression& predicate, bool is_negated) {
  if (predicate.GetExpressionType() == ExpressionType::OPERATOR_NOT) {
    return MakeCondition(*ArgumentsOf(predicate)[0], !is_negated);
  }
  if (predicate.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CONJUNCTION) {
    return MakeConjunction(predicate, is_negated);
  }
  auto test = IsMembership(predicate) ? MakeMembership(predicate, is_negated) : MakeTest(predicate, is_negated);
  if (test) return test;
  Condition fixed{.is_negated = is_negated, .expression = InTable(predicate)};
  engine::Program trial(table_);
  if (!fixed.expression || !ExpressionLowerer(trial).Predicate(*fixed.expression, is_negated)) return std::nullopt;
  return fixed;
}

std::optional<Condition> TablePlanner::MakeConjunction(const Expression& predicate, bool is_negated) {
  const bool needs_all = (predicate.GetExpressionType() == ExpressionType::CONJUNCTION_AND) != is_negated;
  Condition conjunction{.kind = needs_all ? Kind::kAll : Kind::kAny};
  for (const ExpressionPointer& argument : ArgumentsOf(predicate)) {
    std::optional<Condition> part = MakeCondition(*argument, is_negated);
    if (!part) return std::nullopt;
    conjunction.parts.push_back(std::move(*part));
  }
  return conjunction;
}

std::optional<Condition> TablePlanner::MakeMembership(const Expression& call, bool is_negated) {
  const auto& arguments = ArgumentsOf(call);
  Condition test{.kind = Kind::kHasMember, .is_negated = is_negated, .expression = InTable(*arguments[0])};
  engine::Program trial(table_);
  if (!test.expression || !translator_.IsScalar(*arguments[1]) ||
      !ExpressionLowerer(trial).MembersOf(*test.expression)) {
    return std::nullopt;
  }
  test.operands.push_back(Operand::Of(*arguments[1]));
  return test;
}

std::optional<Condition> TablePlanner::MakeTest(const Expression& predicate, bool is_negated) {
  const auto& arguments = ArgumentsOf(predicate);
  const ExpressionType type = predicate.GetExpressionType();
  const bool is_flipped =
      duckdb::BoundComparisonExpression::IsComparison(predicate) && translator_.IsScalar(*arguments[0]);
  auto kind = KindOfTest(is_flipped ? duckdb::FlipComparisonExpression(type) : type);
  const bool is_like = IsCall(predicate, "~~", 2) || IsCall(predicate, "!~~", 2);
  if (is_like && AsRegister(*arguments[1])) kind = {Kind::kLike, IsCall(predicate, "!~~", 2)};
  const bool has_text =
      IsCall(predicate, "contains", 2) && arguments[0]->GetReturnType().id() == LogicalTypeId::VARCHAR;
  if (has_text) kind = {Kind::kHasText, false};
  if (!kind) return std::nullopt;

  Sides sides{.tested = arguments[is_flipped ? 1 : 0].get()};
  for (const ExpressionPointer& argument : arguments) {
    if (argument.get() == sides.tested) continue;
    if (!translator_.IsScalar(*argument) || argument->GetReturnType() != sides.tested->GetReturnType())
      return std::nullopt;
    sides.scalars.push_back(argument->Copy());
  }
  if (!HasOrderedKeys(sides.tested->GetReturnType())) return std::nullopt;
  sides.MoveCasts(translator_);

  Condition test{.kind = kind->first, .is_negated = kind->second != is_negated, .expression = InTable(*sides.tested)};
  engine::Program trial(table_);
  if (!test.expression || !ExpressionLowerer(trial).SubjectOf(*test.expression)) return std::nullopt;
  for (const ExpressionPointer& scalar : sides.scalars) test.operands.push_back(Operand::Of(*scalar));
  return test;
}

void TablePlanner::FindPartitionLevels(std::vector<Condition>& conditions) const {
  if (table_->Definition().partition_by.empty()) return;
  const std::vector<PartitionKey> keys = BindPartitionKeys(translator_.Context(), *entry_);
  for (uint32_t level = 0; level < keys.size(); ++level) {
    // Zone maps already do as well for a column.
    if (keys[level].depends_on_time_zone || AsRegister(*keys[level].expression)) continue;
    ExpressionPointer key = keys[level].expression->Copy();
    FoldConstants(translator_.Context(), key);
    for (Condition& condition : conditions) {
      const bool is_test = condition.kind == Kind::kIn || condition.IsBound();
      if (is_test && condition.expression->Equals(*key)) condition.partition_level = level;
    }
  }
}

}  // namespace fulmar::sql::served
