#include "sql/streams/batch_plan.h"

#include <algorithm>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/create_statement.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/planner/binder.hpp>

#include "sql/catalog/attach.h"
#include "sql/session/parse.h"
#include "sql/streams/message_vectors.h"

namespace fulmar::sql {
namespace {

using catalog::TableDefinition;

const catalog::ColumnDefinition* ColumnNamed(const TableDefinition& table, std::string_view name) {
  const auto found =
      std::ranges::find_if(table.columns, [&](const auto& column) { return EqualsIgnoringCase(column.name, name); });
  return found == table.columns.end() ? nullptr : &*found;
}

std::vector<RecordColumn> DeclaredColumns(duckdb::ClientContext& context, const StreamDefinition& stream) {
  std::vector<RecordColumn> columns = ParseMessageColumns(context, stream.columns_sql);
  for (RecordColumn& column : columns) duckdb::Binder::CreateBinder(context)->BindLogicalType(column.type);
  return columns;
}

// A column that has been added since can be found in JSON by its name. In CSV it has no place.
std::vector<RecordColumn> TableColumns(const TableDefinition& table, const StreamDefinition& stream, bool is_json) {
  std::vector<RecordColumn> columns;
  const auto add = [&](const catalog::ColumnDefinition& column) {
    if (!IsEnvelopeColumn(column.name)) columns.push_back(RecordColumn::Of(column));
  };
  for (const std::string& name : stream.table_columns) {
    const catalog::ColumnDefinition* column = ColumnNamed(table, name);
    if (column == nullptr) {
      throw Error(sqlstate::kUndefinedColumn,
                  R"(table "{}" no longer has the column "{}"; CREATE OR REPLACE STREAM goes on without it)",
                  table.name, name);
    }
    if (!is_json) add(*column);
  }
  if (is_json) std::ranges::for_each(table.columns, add);
  if (columns.empty()) throw Error(sqlstate::kBadDefinition, "table \"{}\" has no column for a message", table.name);
  // The SELECT may supply what a message lacks.
  for (RecordColumn& column : columns) column.not_null = false;
  return columns;
}

std::string AllOf(const std::string& select) { return fmt::format("SELECT * FROM ({})", select); }

// A join or a window can reorder rows, and in a keyed table the last one wins. A query that has no _offset to sort by,
// as after a GROUP BY, is left as it is.
std::string InOrderOfOffset(duckdb::ClientContext& context, StagedRows& messages, const std::string& select) {
  const action::Query query = ParseQuery(context, select);
  const duckdb::QueryNode& node = *query.tree->Cast<duckdb::SelectStatement>().node;
  if (node.type != duckdb::QueryNodeType::SELECT_NODE || !node.modifiers.empty() ||
      node.Cast<duckdb::SelectNode>().aggregate_handling != duckdb::AggregateHandling::STANDARD_HANDLING) {
    return select;
  }
  std::string ordered = select + " ORDER BY _offset";
  try {
    messages.Bind(AllOf(ordered));
    return ordered;
  } catch (const duckdb::Exception& exception) {
    if (duckdb::ErrorData(exception).Type() != duckdb::ExceptionType::BINDER) throw;
    return select;
  }
}

duckdb::vector<duckdb::Identifier> StoredOutputs(const TableDefinition& table, duckdb::StatementSignature select) {
  for (const auto& [database, identity] : select.properties.read_databases) {
    if (database == kDatabaseName || database == "system") continue;
    throw Error(sqlstate::kBadDefinition, "the query of a stream can't read temporary or attached objects");
  }
  std::erase_if(select.names, [&](const duckdb::Identifier& output) {
    const std::string& name = output.GetIdentifierName();
    if (ColumnNamed(table, name) != nullptr) return false;
    if (IsEnvelopeColumn(name)) return true;
    throw Error(sqlstate::kUndefinedColumn, R"(table "{}" has no column "{}"; a stream matches columns by name)",
                table.name, name);
  });
  if (select.names.empty()) {
    throw Error(sqlstate::kBadDefinition, "the stream gives no column of table \"{}\"", table.name);
  }
  for (const catalog::ColumnDefinition& column : table.columns) {
    const bool is_given = std::ranges::any_of(select.names, [&](const auto& name) { return name == column.name; });
    if (is_given || !column.not_null || !column.default_sql.empty()) continue;
    throw Error(sqlstate::kBadDefinition, R"(the stream gives no value for column "{}", which is NOT NULL)",
                column.name);
  }
  return std::move(select.names);
}

void PlanInsert(Connection& connection, const TableDefinition& table, const StreamDefinition& stream, BatchPlan& plan) {
  StagedRows messages = plan.StageMessages(connection);
  std::string select = stream.select_sql.empty() ? fmt::format("FROM {}", kMessages) : stream.select_sql;
  const std::string outputs = NameList(StoredOutputs(table, messages.Bind(AllOf(select))));
  if (!stream.select_sql.empty() && !table.primary_key.empty()) {
    select = InOrderOfOffset(connection.Context(), messages, select);
  }
  plan.insert_sql =
      fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM ({2})", FullName(table.schema, table.name), outputs, select);
  messages.Bind(plan.insert_sql);
}

void PlanDelete(const TableDefinition& table, BatchPlan& plan) {
  if (table.primary_key.empty()) {
    throw Error(sqlstate::kBadDefinition, "tombstones = 'delete' needs a table with a primary key");
  }
  std::string matches;
  for (const format::ColumnId id : table.primary_key) {
    RecordColumn& column = plan.key_columns.emplace_back(RecordColumn::Of(*table.FindColumn(id)));
    column.default_value = nullptr;
    matches += fmt::format("{0}stored.{1} = deleted.{1}", matches.empty() ? "" : " AND ", QuoteIdentifier(column.name));
  }
  plan.delete_sql = fmt::format("DELETE FROM {} AS stored USING {} AS deleted WHERE {}",
                                FullName(table.schema, table.name), kDeletedKeys, matches);
}

}  // namespace

StagedRows BatchPlan::StageMessages(Connection& connection) const {
  auto all = NamesAndTypes(columns);
  all.insert(all.end(), EnvelopeColumns().begin(), EnvelopeColumns().end());
  return {connection, kMessages, all};
}

BatchPlan PlanBatches(Connection& connection, const TableDefinition& table, const StreamDefinition& stream,
                      const StreamOptions& options) {
  duckdb::ClientContext& context = connection.Context();
  BatchPlan plan{.columns = stream.columns_sql.empty() ? TableColumns(table, stream, options.is_json)
                                                       : DeclaredColumns(context, stream),
                 .rules = {.is_json = options.is_json,
                           .unknown_keys = UnknownKeys::kIgnore,
                           .decimal_mark = options.has_decimal_comma ? DecimalMark::kComma : DecimalMark::kLikelyPoint,
                           .date_format = options.date_format},
                 .tombstones = options.tombstones};
  // The decoder finds a NULL far sooner than failed INSERTs do.
  for (RecordColumn& column : plan.columns) {
    const catalog::ColumnDefinition* stored = ColumnNamed(table, column.name);
    if (stream.select_sql.empty() && stored != nullptr && stored->not_null) column.not_null = true;
  }
  const RecordDecoder checks_defaults_and_date_format(context, plan.columns, plan.rules);
  PlanInsert(connection, table, stream, plan);
  if (options.tombstones == TombstoneRule::kDelete) PlanDelete(table, plan);
  return plan;
}

std::vector<RecordColumn> ParseMessageColumns(duckdb::ClientContext& context, const std::string& columns_sql,
                                              size_t offset) {
  constexpr std::string_view kStart = "CREATE TABLE t (";
  const action::Query query =
      ParseQuery(context, fmt::format("{}{})", kStart, columns_sql), std::max(offset, kStart.size()) - kStart.size());
  const auto& parsed = query.tree->Cast<duckdb::CreateStatement>().info->Cast<duckdb::CreateTableInfo>();
  const auto refusal = [] {
    return Error(sqlstate::kBadDefinition,
                 "a column of a message has a name, a type, and at most NOT NULL and DEFAULT");
  };
  std::vector<RecordColumn> columns;
  for (const duckdb::ColumnDefinition& column : parsed.columns.Logical()) {
    if (column.Generated()) throw refusal();
    columns.push_back(RecordColumn::Of(column));
    if (IsEnvelopeColumn(columns.back().name)) {
      throw Error(sqlstate::kDuplicateColumn, "every message has the column \"{}\" already", columns.back().name);
    }
  }
  for (const auto& constraint : parsed.constraints) {
    if (constraint->type != duckdb::ConstraintType::NOT_NULL) throw refusal();
    columns.at(constraint->Cast<duckdb::NotNullConstraint>().index.index).not_null = true;
  }
  return columns;
}

}  // namespace fulmar::sql
