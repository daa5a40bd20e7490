#include "sql/catalog/partition_keys.h"

#include <duckdb/main/connection.hpp>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "base/error.h"
#include "sql/catalog/columns.h"
#include "sql/catalog/steady_expressions.h"
#include "sql/errors.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionIterator;

class PartitionBinder final : public duckdb::ExpressionBinder {
 public:
  PartitionBinder(duckdb::Binder& parent, std::string_view role)
      : ExpressionBinder(parent, parent.context), role_(role) {}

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
        ThrowForDuckDb(Error(sqlstate::kBadDefinition, "{} takes the columns of one row, by name, and not {}", role_,
                             expression->ToString()));
      default:
        return ExpressionBinder::BindExpression(expression, depth, is_root);
    }
  }

  std::string UnsupportedAggregateMessage() override { return fmt::format("{} can't hold an aggregate", role_); }

 private:
  std::string_view role_;
};

PartitionKey BindKey(duckdb::Binder& binder, const std::string& sql, std::string_view role) {
  auto parsed = ParsePartitionKey(sql);
  auto expression = PartitionBinder(binder, role).Bind(parsed);
  bool reads_a_column = false;
  ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
      expression, [&](duckdb::BoundColumnRefExpression& column, duckdb::unique_ptr<Expression>& slot) {
        reads_a_column = true;
        slot = duckdb::make_uniq<duckdb::BoundReferenceExpression>(column.GetReturnType(),
                                                                   column.Binding().column_index.GetIndex());
      });
  // The binder replaces calls such as now() by their values, and then asks to be run again for each query.
  if (!IsSteady(*expression) || binder.GetStatementProperties().always_require_rebind) {
    throw Error(sqlstate::kBadDefinition, "{} {} may give different values for the same row", role, sql);
  }
  if (!reads_a_column) throw Error(sqlstate::kBadDefinition, "{} {} uses no column", role, sql);
  if (!HasOrderedKeys(expression->GetReturnType())) {
    throw Error(sqlstate::kBadDefinition, "{} {} can't be nested, an interval, a time with a zone or collated text",
                role, sql);
  }
  const bool depends_on_time_zone =
      expression->GetExpressionClass() != ExpressionClass::BOUND_REF && MentionsTimeZone(*expression);
  return {std::move(expression), depends_on_time_zone};
}

std::vector<PartitionKey> BindAll(duckdb::DatabaseInstance& database, const catalog::TableDefinition& table,
                                  const std::vector<std::string>& texts, std::string_view role) {
  std::vector<PartitionKey> keys;
  if (texts.empty()) return keys;
  const duckdb::ColumnList columns = RestoreColumns(table);
  const duckdb::Connection connection(database);
  duckdb::ClientContext& context = *connection.context;
  FixTimeZone(context, "UTC");
  context.RunFunctionInTransaction([&] {
    const auto binder = duckdb::Binder::CreateBinder(context);
    // Not under the table's name, which can change.
    binder->bind_context.AddGenericBinding(binder->GenerateTableIndex(), "the partitioned table",
                                           duckdb::StringsToIdentifiers(columns.GetColumnNames()),
                                           columns.GetColumnTypes());
    for (const std::string& sql : texts) keys.push_back(BindKey(*binder, sql, role));
  });
  return keys;
}

}  // namespace

bool PartitionKey::Reads(size_t position) const {
  bool reads = false;
  ExpressionIterator::VisitExpression<duckdb::BoundReferenceExpression>(
      *expression, [&](const duckdb::BoundReferenceExpression& column) { reads |= column.Index() == position; });
  return reads;
}

std::vector<PartitionKey> BindPartitionKeys(duckdb::DatabaseInstance& database, const catalog::TableDefinition& table) {
  return BindAll(database, table, table.partition_by, "the partition key");
}

PartitionKey BindRowExpression(duckdb::DatabaseInstance& database, const catalog::TableDefinition& table,
                               const std::string& sql, std::string_view role) {
  return std::move(BindAll(database, table, {sql}, role).front());
}

void RenameReferences(duckdb::ParsedExpression& expression, const duckdb::Identifier& old_name,
                      const duckdb::Identifier& new_name) {
  duckdb::ParsedExpressionIterator::VisitExpressionMutable<duckdb::ColumnRefExpression>(
      expression, [&](auto& reference) {
        // The names after the first are those of fields.
        duckdb::Identifier& name = reference.ColumnNamesMutable().front();
        if (name == old_name) name = new_name;
      });
}

std::vector<PartitionKey> PartitionKeyCache::Get(duckdb::DatabaseInstance& database,
                                                 const std::shared_ptr<const catalog::TableDefinition>& table) {
  const std::lock_guard lock(mutex_);
  auto found = keys_.find(table);
  if (found == keys_.end()) {
    sweeper_.Sweep(keys_, [](const auto& entry) { return entry.first.expired(); });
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
