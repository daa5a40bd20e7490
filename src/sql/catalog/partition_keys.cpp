#include "sql/catalog/partition_keys.h"

#include <duckdb/common/type_visitor.hpp>
#include <duckdb/main/client_config.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "base/error.h"
#include "sql/catalog/columns.h"
#include "sql/errors.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionIterator;
using duckdb::LogicalTypeId;

class PartitionBinder final : public duckdb::ExpressionBinder {
 public:
  using ExpressionBinder::ExpressionBinder;

 protected:
  duckdb::BindResult BindExpression(duckdb::unique_ptr<duckdb::ParsedExpression>& expression, duckdb::idx_t depth,
                                    bool is_root) override {
    switch (expression->GetExpressionClass()) {
      case ExpressionClass::SUBQUERY:
      case ExpressionClass::WINDOW:
      case ExpressionClass::PARAMETER:
      case ExpressionClass::DEFAULT:
      case ExpressionClass::STAR:
      case ExpressionClass::POSITIONAL_REFERENCE:
        ThrowForDuckDb(Error(sqlstate::kBadDefinition,
                             "a partition key takes the columns of one row, by name, and not {}",
                             expression->ToString()));
      default:
        return ExpressionBinder::BindExpression(expression, depth, is_root);
    }
  }

  std::string UnsupportedAggregateMessage() override { return "a partition key can't hold an aggregate"; }
};

// Goes around SET, which a locked configuration refuses.
void Configure(duckdb::ClientContext& context, const char* setting, const char* value) {
  duckdb::ExtensionOption option;
  if (!duckdb::DBConfig::GetConfig(context).TryGetExtensionOption(setting, option)) return;
  context.config.user_settings.SetUserSetting(option.setting_index.GetIndex(), duckdb::Value(value));
}

bool MentionsTimeZone(const Expression& expression) {
  bool found = duckdb::TypeVisitor::Contains(expression.GetReturnType(), [](const duckdb::LogicalType& type) {
    return type.id() == LogicalTypeId::TIMESTAMP_TZ || type.id() == LogicalTypeId::TIMESTAMP_TZ_NS ||
           type.id() == LogicalTypeId::TIME_TZ;
  });
  ExpressionIterator::EnumerateChildren(expression, [&](const Expression& child) { found |= MentionsTimeZone(child); });
  return found;
}

// DuckDB calls these consistent, though they read the clock or change with a release.
bool CallsUnsteadyFunction(const Expression& expression) {
  bool found = false;
  if (expression.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION) {
    const auto& call = expression.Cast<duckdb::BoundFunctionExpression>();
    const auto& name = call.Function().GetName();
    found = name == "current_localtime" || name == "current_localtimestamp" || name == "version" ||
            (name == "age" && call.GetChildren().size() == 1);
  }
  ExpressionIterator::EnumerateChildren(expression,
                                        [&](const Expression& child) { found |= CallsUnsteadyFunction(child); });
  return found;
}

PartitionKey BindKey(duckdb::Binder& binder, const std::string& sql) {
  auto parsed = ParsePartitionKey(sql);
  auto expression = PartitionBinder(binder, binder.context).Bind(parsed);
  bool reads_a_column = false;
  ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
      expression, [&](duckdb::BoundColumnRefExpression& column, duckdb::unique_ptr<Expression>& slot) {
        reads_a_column = true;
        slot = duckdb::make_uniq<duckdb::BoundReferenceExpression>(column.GetReturnType(),
                                                                   column.Binding().column_index.GetIndex());
      });
  // The binder replaces calls such as now() by their values, and then asks to be run again for each query.
  if (expression->IsVolatile() || !expression->IsConsistent() || CallsUnsteadyFunction(*expression) ||
      binder.GetStatementProperties().always_require_rebind) {
    throw Error(sqlstate::kBadDefinition, "the partition key {} may give different values for the same row", sql);
  }
  if (!reads_a_column) throw Error(sqlstate::kBadDefinition, "the partition key {} uses no column", sql);
  if (!HasOrderedKeys(expression->GetReturnType())) {
    throw Error(sqlstate::kBadDefinition,
                "the partition key {} can't be nested, an interval, a time with a zone or collated text", sql);
  }
  const bool depends_on_time_zone =
      expression->GetExpressionClass() != ExpressionClass::BOUND_REF && MentionsTimeZone(*expression);
  return {std::move(expression), depends_on_time_zone};
}

}  // namespace

bool PartitionKey::Reads(size_t position) const {
  bool reads = false;
  ExpressionIterator::VisitExpression<duckdb::BoundReferenceExpression>(
      *expression, [&](const duckdb::BoundReferenceExpression& column) { reads |= column.Index() == position; });
  return reads;
}

std::vector<PartitionKey> BindPartitionKeys(duckdb::DatabaseInstance& database, const catalog::TableDefinition& table) {
  std::vector<PartitionKey> keys;
  if (table.partition_by.empty()) return keys;
  const duckdb::ColumnList columns = RestoreColumns(table);
  const duckdb::Connection connection(database);
  duckdb::ClientContext& context = *connection.context;
  Configure(context, "TimeZone", "UTC");
  Configure(context, "Calendar", "gregorian");
  context.RunFunctionInTransaction([&] {
    const auto binder = duckdb::Binder::CreateBinder(context);
    // Not under the table's name, which can change.
    binder->bind_context.AddGenericBinding(binder->GenerateTableIndex(), "the partitioned table",
                                           duckdb::StringsToIdentifiers(columns.GetColumnNames()),
                                           columns.GetColumnTypes());
    for (const std::string& sql : table.partition_by) keys.push_back(BindKey(*binder, sql));
  });
  return keys;
}

std::vector<PartitionKey> PartitionKeyCache::Get(duckdb::DatabaseInstance& database,
                                                 const std::shared_ptr<const catalog::TableDefinition>& table) {
  const std::lock_guard lock(mutex_);
  auto found = keys_.find(table);
  if (found == keys_.end()) {
    std::erase_if(keys_, [](const auto& entry) { return entry.first.expired(); });
    found = keys_.emplace(table, BindPartitionKeys(database, *table)).first;
  }
  std::vector<PartitionKey> copies;
  copies.reserve(found->second.size());
  for (const PartitionKey& key : found->second) copies.push_back({key.expression->Copy(), key.depends_on_time_zone});
  return copies;
}

duckdb::unique_ptr<duckdb::ParsedExpression> ParsePartitionKey(const std::string& sql) {
  auto expressions = duckdb::Parser::GetBuiltinParser().ParseExpressionList(sql);
  if (expressions.size() != 1) throw Error(sqlstate::kBadDefinition, "the partition key {} is not one expression", sql);
  return std::move(expressions.front());
}

}  // namespace fulmar::sql
