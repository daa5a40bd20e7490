#include "catalog/postgres_connection.h"

#include <libpq-fe.h>

#include <array>

#include "base/error.h"

namespace fulmar::catalog {
namespace {

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

bool HasFailed(const PGresult* result) { return PQresultStatus(result) == PGRES_FATAL_ERROR; }

}  // namespace

PostgresRows::PostgresRows(pg_result* result) : result_(result, PQclear) {}

size_t PostgresRows::Count() const { return PQntuples(result_.get()); }

uint64_t PostgresRows::Number(size_t row, int column) const {
  uint64_t number = 0;
  for (const unsigned char byte : Bytes(row, column)) number = number << 8 | byte;
  return number;
}

std::string PostgresRows::Bytes(size_t row, int column) const {
  const int index = static_cast<int>(row);
  return {PQgetvalue(result_.get(), index, column), static_cast<size_t>(PQgetlength(result_.get(), index, column))};
}

PostgresConnection::PostgresConnection(const std::string& url, std::string role, const std::string& application)
    : role_(std::move(role)), connection_(nullptr, PQfinish) {
  // libpq would quote a bad URL, with its password.
  if (!std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>(PQconninfoParse(url.c_str(), nullptr),
                                                                    PQconninfoFree)) {
    throw Error(sqlstate::kBadParameter, "the URL of {} is not one that PostgreSQL takes", role_);
  }
  // What comes after the URL outranks it.
  const std::array<const char*, 7> keys{"connect_timeout",     "tcp_user_timeout", "keepalives_idle",
                                        "keepalives_interval", "dbname",           "application_name"};
  const std::array<const char*, 7> values{"10", "10000", "5", "2", url.c_str(), application.c_str()};
  connection_.reset(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
  if (PQstatus(connection_.get()) != CONNECTION_OK) Fail(nullptr);
  PQsetNoticeProcessor(connection_.get(), [](void* /*argument*/, const char* /*message*/) {}, nullptr);
}

PostgresRows PostgresConnection::Run(const char* sql, const std::vector<PostgresValue>& values) {
  Send(sql, values);
  return Finish();
}

void PostgresConnection::RunScript(const std::string& sql) {
  if (PQsendQuery(connection_.get(), sql.c_str()) == 0) Fail(nullptr);
  Finish();
}

void PostgresConnection::RunTogether(const std::vector<PostgresStatement>& statements) {
  PGconn* const connection = connection_.get();
  if (PQenterPipelineMode(connection) == 0) Fail(nullptr);
  for (const PostgresStatement& statement : statements) Send(statement.sql, statement.values);
  if (PQpipelineSync(connection) == 0) Fail(nullptr);
  Result failure(nullptr, PQclear);
  for (;;) {
    Result result(PQgetResult(connection), PQclear);
    if (PQstatus(connection) != CONNECTION_OK) Fail(nullptr);
    if (!result) continue;
    if (PQresultStatus(result.get()) == PGRES_PIPELINE_SYNC) break;
    if (!failure && HasFailed(result.get())) failure = std::move(result);
  }
  PQexitPipelineMode(connection);
  if (failure) Fail(failure.get());
}

void PostgresConnection::Send(const char* sql, const std::vector<PostgresValue>& values) {
  std::vector<const char*> data;
  std::vector<int> sizes;
  std::vector<int> formats;
  for (const PostgresValue& value : values) {
    data.push_back(value.data.c_str());
    sizes.push_back(static_cast<int>(value.data.size()));
    formats.push_back(value.is_binary ? 1 : 0);
  }
  if (PQsendQueryParams(connection_.get(), sql, static_cast<int>(values.size()), nullptr, data.data(), sizes.data(),
                        formats.data(), /*resultFormat=*/1) == 0) {
    Fail(nullptr);
  }
}

PostgresRows PostgresConnection::Finish() {
  Result last(nullptr, PQclear);
  while (PGresult* next = PQgetResult(connection_.get())) {
    Result result(next, PQclear);
    if (!last || !HasFailed(last.get())) last = std::move(result);
  }
  if (HasFailed(last.get())) Fail(last.get());
  return PostgresRows(last.release());
}

void PostgresConnection::Fail(const pg_result* result) const {
  const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (state != nullptr && PQstatus(connection_.get()) == CONNECTION_OK) {
    throw Error(state, "{} in PostgreSQL: {}", role_, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
  }
  const std::string_view message = PQerrorMessage(connection_.get());
  throw Error(sqlstate::kConnectionFailure, "{} in PostgreSQL: {}", role_, message.substr(0, message.find('\n')));
}

}  // namespace fulmar::catalog
