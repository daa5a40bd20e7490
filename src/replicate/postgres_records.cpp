#include <fmt/ranges.h>
#include <libpq-fe.h>

#include <array>
#include <ranges>

#include "base/error.h"
#include "replicate/job_log.h"

namespace fulmar::replicate {
namespace {

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

// The lock goes with the session, and the server ends the session of a holder that has stopped or lost its link.
constexpr const char* kSetUp = R"(
  SET idle_session_timeout = '10s';
  SET client_min_messages = error;
  SELECT pg_advisory_xact_lock(hashtextextended('fulmar_replication', 0));
  CREATE TABLE IF NOT EXISTS fulmar_replication (
    route text NOT NULL, id bigint NOT NULL, body bytea NOT NULL, PRIMARY KEY (route, id)))";

constexpr const char* kWrite = R"(
  WITH removed AS (DELETE FROM fulmar_replication WHERE route = $1 AND id = ANY($4::bigint[]))
  INSERT INTO fulmar_replication
  SELECT $1, id, decode(body, 'hex') FROM unnest($2::bigint[], $3::text[]) AS put (id, body)
  ON CONFLICT (route, id) DO UPDATE SET body = excluded.body)";

template <typename Range>
std::string ArrayOf(Range&& elements) {
  return fmt::format("{{{}}}", fmt::join(elements, ","));
}

std::string Hexadecimal(const std::string& bytes) {
  return fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(bytes)), ""));
}

class PostgresRecords final : public RecordStore {
 public:
  PostgresRecords(const std::string& url, std::string route) : route_(std::move(route)) {
    // libpq would quote a bad URL, with its password.
    if (!std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>(PQconninfoParse(url.c_str(), nullptr),
                                                                      PQconninfoFree)) {
      throw Error(sqlstate::kBadParameter, "the URL of --state is not one that PostgreSQL takes");
    }
    const std::array<const char*, 5> keys{"connect_timeout", "tcp_user_timeout", "application_name", "dbname"};
    const std::array<const char*, 5> values{"10", "10000", "fulmar replicate", url.c_str()};
    connection_.reset(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
    Checked(PQstatus(connection_.get()) == CONNECTION_OK ? PQexec(connection_.get(), kSetUp) : nullptr);
  }

  bool TryToHold() {
    const Result locked = Run("SELECT 1 WHERE pg_try_advisory_lock(hashtextextended($1, 1))");
    return PQntuples(locked.get()) == 1;
  }

  Records Load() override {
    const Result rows = Run("SELECT id::text, body FROM fulmar_replication WHERE route = $1");
    Records records;
    for (int row = 0; row < PQntuples(rows.get()); ++row) {
      records[std::stoull(PQgetvalue(rows.get(), row, 0))].assign(PQgetvalue(rows.get(), row, 1),
                                                                  PQgetlength(rows.get(), row, 1));
    }
    return records;
  }

  void Write(const Records& put, const std::vector<uint64_t>& removed) override {
    Run(kWrite, {ArrayOf(put | std::views::keys),
                 ArrayOf(put | std::views::values | std::views::transform(Hexadecimal)), ArrayOf(removed)});
  }

  void Hold() override { Run("SELECT $1::text"); }

  std::string Location() const override { return "the PostgreSQL table fulmar_replication"; }

 private:
  // $1 is the route, and `more` follow it. Values come back in binary.
  Result Run(const char* sql, const std::vector<std::string>& more = {}) {
    std::vector<const char*> values{route_.c_str()};
    for (const std::string& value : more) values.push_back(value.c_str());
    return Checked(PQexecParams(connection_.get(), sql, static_cast<int>(values.size()), nullptr, values.data(),
                                nullptr, nullptr, /*resultFormat=*/1));
  }

  Result Checked(PGresult* raw) const {
    Result result(raw, PQclear);
    if (PQresultStatus(raw) == PGRES_COMMAND_OK || PQresultStatus(raw) == PGRES_TUPLES_OK) return result;
    const std::string_view message = PQerrorMessage(connection_.get());
    throw Error(sqlstate::kConnectionFailure, "the job log in PostgreSQL: {}", message.substr(0, message.find('\n')));
  }

  std::string route_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
};

}  // namespace

std::unique_ptr<RecordStore> OpenPostgresRecords(const std::string& url, const std::string& route) {
  auto records = std::make_unique<PostgresRecords>(url, route);
  return records->TryToHold() ? std::move(records) : nullptr;
}

}  // namespace fulmar::replicate
