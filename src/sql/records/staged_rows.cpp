#include "sql/records/staged_rows.h"

#include <duckdb/main/appender.hpp>
#include <duckdb/parser/expression/star_expression.hpp>
#include <duckdb/parser/query_node/delete_query_node.hpp>
#include <duckdb/parser/query_node/insert_query_node.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/delete_statement.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/storage/buffer_manager.hpp>

#include "sql/catalog/attach.h"
#include "sql/session/parse.h"
#include "sql/session/results.h"

namespace fulmar::sql {
namespace {

duckdb::CommonTableExpressionMap& CommonTablesOf(duckdb::SQLStatement& statement) {
  switch (statement.type) {
    case duckdb::StatementType::INSERT_STATEMENT:
      return statement.Cast<duckdb::InsertStatement>().node->cte_map;
    case duckdb::StatementType::DELETE_STATEMENT:
      return statement.Cast<duckdb::DeleteStatement>().node->cte_map;
    default:
      return statement.Cast<duckdb::SelectStatement>().node->cte_map;
  }
}

duckdb::vector<duckdb::LogicalType> TypesOf(const duckdb::child_list_t<duckdb::LogicalType>& columns) {
  duckdb::vector<duckdb::LogicalType> types;
  for (const auto& column : columns) types.push_back(column.second);
  return types;
}

}  // namespace

StagedRows::StagedRows(Connection& connection, std::string name,
                       const duckdb::child_list_t<duckdb::LogicalType>& columns)
    : connection_(connection),
      name_(std::move(name)),
      rows_(duckdb::BufferManager::GetBufferManager(connection.Context()), TypesOf(columns)) {
  for (const auto& column : columns) columns_.push_back(column.first);
}

duckdb::StatementSignature StagedRows::Bind(const std::string& sql) {
  return connection_.Context().BindStatement(Parse(sql));
}

uint64_t StagedRows::Run(const std::string& sql) { return ChangedRows(*Query(sql)).value_or(0); }

duckdb::unique_ptr<duckdb::QueryResult> StagedRows::Query(const std::string& sql) {
  auto result = connection_.Submit(Parse(sql));
  result->Complete();
  ThrowIfError(*result);
  return result;
}

duckdb::unique_ptr<duckdb::SQLStatement> StagedRows::Parse(const std::string& sql) {
  auto all_rows = duckdb::make_uniq<duckdb::SelectNode>();
  all_rows->select_list.push_back(duckdb::make_uniq<duckdb::StarExpression>());
  all_rows->from_table = duckdb::BaseAppender::GetColumnDataTableRef(rows_, duckdb::Identifier(name_), columns_);
  auto table = duckdb::make_uniq<duckdb::CommonTableExpressionInfo>();
  table->query_node = std::move(all_rows);
  table->materialized = duckdb::CTEMaterialize::CTE_MATERIALIZE_NEVER;

  auto statement = ParseQuery(connection_.Context(), sql).tree->Copy();
  CommonTablesOf(*statement).map.insert(duckdb::Identifier(name_), std::move(table));
  return statement;
}

std::string FullName(const std::string& schema, const std::string& table) {
  return fmt::format("{}.{}.{}", kDatabaseName, QuoteIdentifier(schema), QuoteIdentifier(table));
}

std::string NameList(std::span<const duckdb::Identifier> names) {
  std::string list;
  for (const duckdb::Identifier& name : names) {
    list += (list.empty() ? "" : ", ") + QuoteIdentifier(name.GetIdentifierName());
  }
  return list;
}

}  // namespace fulmar::sql
