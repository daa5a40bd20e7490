#include "sql/scan/partition_conditions.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/filter/expression_filter.hpp>

#include "sql/catalog/table_access.h"
#include "sql/scan/value_tests.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::Expression;
using format::ValueSet;

constexpr size_t kMaxListedValues = 1000;

std::optional<ValueSet> ValuesOf(const Expression& predicate, const duckdb::LogicalType& type) {
  const format::Key like = EmptyColumn(type).kind == format::Kind::kBytes ? format::Key("") : format::Key(0);
  return AcceptedValues(predicate, false, like, ToKey);
}

bool ReadsOnly(const Expression& key, const Expression& column) {
  bool only = true;
  duckdb::ExpressionIterator::VisitExpression<duckdb::BoundReferenceExpression>(
      key, [&](const duckdb::BoundReferenceExpression& reference) { only &= reference.Equals(column); });
  return only;
}

// The partition values of rows whose `column` is one of those that `predicate` lists.
std::optional<ValueSet> ImageOfList(duckdb::ClientContext& context, const Expression& key, const Expression& column,
                                    const Expression& predicate) {
  const auto type = predicate.GetExpressionType();
  if (type != duckdb::ExpressionType::COMPARE_EQUAL && type != duckdb::ExpressionType::COMPARE_IN) return std::nullopt;
  // 0 and -0 are equal, yet a function can tell them apart.
  if (column.GetReturnType().IsFloating() || !ReadsOnly(key, column) ||
      ArgumentsOf(predicate).size() > kMaxListedValues) {
    return std::nullopt;
  }
  std::vector<format::Key> keys;
  bool has_null = false;
  for (const auto& argument : ArgumentsOf(predicate)) {
    if (argument.get() == &column) continue;
    auto applied = key.Copy();
    duckdb::ExpressionFilter::ReplaceExpressionRecursive(applied, *argument);
    duckdb::Value value;
    if (!duckdb::ExpressionExecutor::TryEvaluateScalar(context, *applied, value)) return std::nullopt;
    has_null |= value.IsNull();
    if (!value.IsNull()) keys.push_back(ToKey(value));
  }
  ValueSet image = ValueSet::AnyOf(std::move(keys));
  image.accepts_null = has_null;
  return image;
}

}  // namespace

void FoldConstants(duckdb::ClientContext& context, duckdb::unique_ptr<Expression>& expression) {
  duckdb::Value value;
  if (expression->IsFoldable() && duckdb::ExpressionExecutor::TryEvaluateScalar(context, *expression, value)) {
    expression = duckdb::make_uniq<duckdb::BoundConstantExpression>(std::move(value));
    return;
  }
  duckdb::ExpressionIterator::EnumerateChildren(
      *expression, [&](duckdb::unique_ptr<Expression>& child) { FoldConstants(context, child); });
}

std::vector<catalog::Condition> PartitionConditions(duckdb::ClientContext& context,
                                                    const duckdb::TableCatalogEntry& table,
                                                    const std::vector<duckdb::unique_ptr<Expression>>& predicates) {
  std::vector<catalog::Condition> conditions;
  if (predicates.empty() || DefinitionOf(table).partition_by.empty()) return conditions;
  std::vector<PartitionKey> keys = BindPartitionKeys(context, table);
  for (uint32_t level = 0; level < keys.size(); ++level) {
    if (keys[level].depends_on_time_zone) continue;
    FoldConstants(context, keys[level].expression);
    const Expression& key = *keys[level].expression;
    for (const auto& predicate : predicates) {
      const Expression* tested = TestedExpression(*predicate);
      if (tested == nullptr) continue;
      auto values = tested->Equals(key) ? ValuesOf(*predicate, key.GetReturnType())
                                        : ImageOfList(context, key, *tested, *predicate);
      if (values) conditions.push_back({catalog::Condition::Subject::kPartitionLevel, level, std::move(*values)});
    }
  }
  return conditions;
}

}  // namespace fulmar::sql
