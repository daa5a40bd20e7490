#include "sql/monitoring/sample_tables.h"

#include <algorithm>
#include <array>

#include "catalog/row_finder.h"
#include "sql/marks.h"
#include "sql/session/procedure.h"
#include "sql/types.h"
#include "table/transaction.h"

namespace fulmar::sql {
namespace {

// {0} is the schema. `latest` comes last, so that a crash or a race can't leave all the tables without their views.
constexpr std::array kDefinitions = {
    "CREATE SCHEMA IF NOT EXISTS {0}",

    R"(CREATE TABLE IF NOT EXISTS {0}.series (
         series_id BIGINT PRIMARY KEY, name TEXT, labels MAP(TEXT, TEXT), checksum BIGINT))",

    // A row that has not been combined leaves the bucket's columns NULL, which takes no room.
    R"(CREATE TABLE IF NOT EXISTS {0}.stored_samples (
         series_id BIGINT NOT NULL, ts TIMESTAMPTZ NOT NULL, value DOUBLE, stale BOOLEAN NOT NULL DEFAULT false,
         n BIGINT NOT NULL DEFAULT 1, increase DOUBLE, seconds DOUBLE,
         bucket_total DOUBLE, bucket_minimum DOUBLE, bucket_maximum DOUBLE, bucket_last_ts TIMESTAMPTZ,
         bucket_distribution STRUCT(value DOUBLE, n BIGINT)[])
       PARTITIONED BY (epoch_us(ts) // 86400000000) SORTED BY (series_id, ts)
       WITH (time_column = 'ts', ttl = '2 years', downsample = '5 minutes after 15 days, 1 hour after 90 days',
             aggregate = 'arg_max(value, coalesce(bucket_last_ts, ts)), sum(n), sum(increase), sum(seconds),
                          sum(coalesce(bucket_total, value)), min(coalesce(bucket_minimum, value)),
                          max(coalesce(bucket_maximum, value)), max(coalesce(bucket_last_ts, ts)),
                          merge_distributions(coalesce(bucket_distribution, value))'))",

    R"(CREATE VIEW IF NOT EXISTS {0}.samples AS
       SELECT series_id, ts, value, stale, n, increase, seconds, coalesce(bucket_total, value) AS total,
              coalesce(bucket_minimum, value) AS minimum, coalesce(bucket_maximum, value) AS maximum,
              coalesce(bucket_last_ts, ts) AS last_ts,
              coalesce(bucket_distribution, [{{value: value, n: n}}]) AS distribution
       FROM {0}.stored_samples)",

    R"(CREATE VIEW IF NOT EXISTS {0}.metrics AS
       SELECT name, labels, samples.* FROM {0}.samples JOIN {0}.series USING (series_id))",

    R"(CREATE TABLE IF NOT EXISTS {0}.latest (
         series_id BIGINT PRIMARY KEY, ts TIMESTAMPTZ, value DOUBLE, finite_ts TIMESTAMPTZ, finite_value DOUBLE))",
};

}  // namespace

void CreateSampleTables(Session& session, const std::string& schema) {
  const auto snapshot = CurrentSnapshot(session);
  const auto exists = [&](const char* table) { return snapshot->FindTable(schema, table) != nullptr; };
  if (exists(kSeriesTable) && exists(kSamplesTable) && exists(kLatestTable)) return;
  for (const char* definition : kDefinitions) {
    session.Query(fmt::format(fmt::runtime(definition), QuoteIdentifier(schema)));
  }
}

SeriesRows::SeriesRows(Connection& connection, const std::string& schema, const std::string& table,
                       std::vector<int64_t> ids)
    : table_(ReadingTransaction(connection).Current()->FindTable(schema, table)), places_(ids.size()) {
  if (!table_) throw Error(sqlstate::kUndefinedTable, "there is no table {}.{}", schema, table);
  const catalog::TableDefinition& definition = table_->Definition();
  const format::ColumnId key_column = definition.columns[PositionOf("series_id", duckdb::LogicalType::BIGINT)].id;
  if (definition.primary_key != std::vector{key_column} || definition.Merges()) {
    throw Error(sqlstate::kBadDefinition, "table {}.{} must have the primary key series_id, and not merge", schema,
                table);
  }
  ReadingTransaction(connection).NoteRead(definition.id);
  const format::Column key{.values = std::move(ids)};
  catalog::FindRows(*table_, std::array{&key}, places_);
}

std::vector<std::optional<int64_t>> SeriesRows::Read(const char* column, const duckdb::LogicalType& type) const {
  std::vector<catalog::RowPlace> found;
  for (const auto& place : places_) {
    if (place) found.push_back(*place);
  }
  format::Column stored = EmptyColumn(type);
  catalog::ReadRows(*table_, PositionOf(column, type), found, stored);
  std::vector<std::optional<int64_t>> values(places_.size());
  for (size_t index = 0, row = 0; index < values.size(); ++index) {
    if (!Has(index)) continue;
    if (!stored.IsNull(row)) values[index] = stored.values[row];
    ++row;
  }
  return values;
}

size_t SeriesRows::PositionOf(const char* column, const duckdb::LogicalType& type) const {
  const catalog::TableDefinition& table = table_->Definition();
  const auto found = std::ranges::find_if(
      table.columns, [&](const auto& each) { return duckdb::StringUtil::CIEquals(each.name, column); });
  if (found == table.columns.end() || found->sql_type != type.ToString()) {
    throw Error(sqlstate::kBadDefinition, "table {}.{} must have a column {} of type {}", table.schema, table.name,
                column, type.ToString());
  }
  return found - table.columns.begin();
}

NewRows::NewRows(Connection& connection, const duckdb::child_list_t<duckdb::LogicalType>& columns)
    : staged_(connection, "new_rows", columns) {
  duckdb::vector<duckdb::LogicalType> types;
  for (const auto& column : columns) types.push_back(column.second);
  chunk_.Initialize(connection.Context(), types);
}

void NewRows::Add(std::initializer_list<duckdb::Value> row) {
  auto column = chunk_.data.begin();
  for (const duckdb::Value& value : row) (column++)->Append(value);
  if (++rows_in_chunk_ == STANDARD_VECTOR_SIZE) Stage();
}

void NewRows::InsertInto(const std::string& schema, const std::string& table) {
  Stage();
  if (!staged_.IsEmpty()) staged_.Run(fmt::format("INSERT INTO {} BY NAME FROM new_rows", FullName(schema, table)));
}

duckdb::unique_ptr<duckdb::QueryResult> NewRows::Query(const std::string& sql) {
  Stage();
  return staged_.Query(sql);
}

void NewRows::Stage() {
  if (rows_in_chunk_ == 0) return;
  chunk_.CheckCardinality(std::exchange(rows_in_chunk_, 0));
  staged_.Append(chunk_);
  chunk_.Reset();
}

}  // namespace fulmar::sql
