#include <fmt/ranges.h>
#include <ranges>

#include "base/error.h"
#include "catalog/postgres_connection.h"
#include "replicate/job_log.h"
#include "store/http/digests.h"

namespace fulmar::replicate {
namespace {

// The lock goes with the session, and the server ends the session of a holder that has stopped or lost its link.
constexpr const char* kSetUp = R"(
  SET idle_session_timeout = '10s';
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

class PostgresRecords final : public RecordStore {
 public:
  PostgresRecords(const std::string& url, std::string route)
      : route_(std::move(route)), connection_(url, "the job log (--state)", "fulmar replicate") {
    connection_.RunScript(kSetUp);
  }

  bool TryToHold() { return Run("SELECT 1 WHERE pg_try_advisory_lock(hashtextextended($1, 1))").Count() == 1; }

  Records Load() override {
    const catalog::PostgresRows rows = Run("SELECT id, body FROM fulmar_replication WHERE route = $1");
    Records records;
    for (size_t row = 0; row < rows.Count(); ++row) records[rows.Number(row, 0)] = rows.Bytes(row, 1);
    return records;
  }

  void Write(const Records& put, const std::vector<uint64_t>& removed) override {
    Run(kWrite, {ArrayOf(put | std::views::keys), ArrayOf(put | std::views::values | std::views::transform(store::Hex)),
                 ArrayOf(removed)});
  }

  void Hold() override { Run("SELECT $1::text"); }

  std::string Location() const override { return "the PostgreSQL table fulmar_replication"; }

 private:
  // $1 is the route, and `values` follow it. After any failure the session can't be trusted to hold the lock.
  catalog::PostgresRows Run(const char* sql, std::vector<catalog::PostgresValue> values = {}) {
    values.insert(values.begin(), route_);
    try {
      return connection_.Run(sql, values);
    } catch (const Error& error) {
      throw Error(sqlstate::kConnectionFailure, "{}", error.what());
    }
  }

  std::string route_;
  catalog::PostgresConnection connection_;
};

}  // namespace

std::unique_ptr<RecordStore> OpenPostgresRecords(const std::string& url, const std::string& route) {
  auto records = std::make_unique<PostgresRecords>(url, route);
  return records->TryToHold() ? std::move(records) : nullptr;
}

}  // namespace fulmar::replicate
