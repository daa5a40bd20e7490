#include "server/http/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <utility>
#include <vector>

#include "base/log.h"
#include "base/readings.h"
#include "base/version.h"
#include "cluster/node.h"
#include "sql/streams/status.h"
#include "table/tables.h"

namespace fulmar::server::http {
namespace {

using prometheus::Labels;

constexpr double kSecondsPerMicrosecond = 1e-6;

void ReadWrites(const table::WriteCounts& counts, Readings& out) {
  out.Level("buffer_bytes", "Memory held by rows that are not yet in tablets", counts.buffer_bytes);
  out.Level("log_bytes", "The size of the write-ahead log", counts.log_bytes);
  out.Count("commits", "Transactions that have committed changes", counts.commits);
  out.Count("conflicts", "Commits refused for a conflict", counts.conflicts);
  out.Count("log_syncs", "Syncs of the write-ahead log", counts.log_syncs);
  out.Count("logged_rows", "Rows written to the write-ahead log", counts.rows_logged);
  out.Count("flushes", "Buffers written to tablets", counts.flushes);
  out.Count("failed_flushes", "Flushes that have failed", counts.failed_flushes);
  out.Count("compactions", "Compactions that have committed", counts.compactions);
  out.Count("writer_wait_seconds", "Time that writers have waited for room in the buffers",
            counts.writer_wait_microseconds * kSecondsPerMicrosecond);
}

void ReadStatements(const sql::StatementCounts& counts, Readings& out) {
  for (const auto& [path, count] : {std::pair{"served_read", counts.served_reads},
                                    {"served_insert", counts.served_inserts},
                                    {"general", counts.general}}) {
    out.Count("statements", "Statements, by the path that ran them", count, {{"path", path}});
  }
  out.Level("running_statements", "Large statements that are running", counts.running);
  out.Level("queued_statements", "Large statements that wait for their turn", counts.queued);
  out.Count("queue_waits", "Times that a statement has waited for its turn", counts.queue_waits);
  out.Count("queue_wait_seconds", "Time that statements have waited for their turn",
            counts.queue_wait_microseconds * kSecondsPerMicrosecond);
  out.Count("refused_statements", "Statements refused because the queue was full", counts.refusals);
  out.Count("statement_retries", "Statements run again after a conflict", counts.retries);
  out.Count("statement_timeouts", "Statements stopped by statement_timeout", counts.timeouts);
  out.Level("cached_plans", "Plans in the cache", counts.cached_plans);
  out.Count("plan_misses", "Statements that were not in the plan cache", counts.plan_misses);
}

double Number(const sql::Value& value) { return static_cast<double>(value.As<int64_t>()); }

void ReadTables(sql::Session& session, Readings& out) {
  const sql::Batch tables = session.Query(
      "SELECT schema_name, table_name, tablets, bytes, dead_rows, rows_rewritten, rule_passes, "
      "compaction_error IS NOT NULL OR rules_error IS NOT NULL "
      "FROM system.tables JOIN system.compaction USING (schema_name, table_name)");
  for (size_t index = 0; index < tables.RowCount(); ++index) {
    const auto row = tables.Row(index);
    const Labels labels{{"schema", row[0].As<std::string>()}, {"table", row[1].As<std::string>()}};
    out.Level("table_tablets", "A table's stored tablets", Number(row[2]), labels);
    out.Level("table_bytes", "The size of a table's stored tablets", Number(row[3]), labels);
    out.Level("table_dead_rows", "Deleted or replaced rows that still take room", Number(row[4]), labels);
    out.Count("table_rewritten_rows", "Rows that compaction has written", Number(row[5]), labels);
    out.Count("table_rule_passes", "Times that a table's rules have been applied", Number(row[6]), labels);
    out.Level("table_upkeep_failing", "1 while compaction or a rule fails", row[7].As<bool>() ? 1 : 0, labels);
  }
}

void ReadStreams(sql::Database& database, Readings& out) {
  for (const sql::StreamReport& stream : sql::ReportStreams(database)) {
    const Labels labels{{"stream", stream.definition.name}};
    const sql::StreamProgress& progress = stream.progress;
    out.Level("stream_running", "1 while a stream is reading", stream.State() == "running" ? 1 : 0, labels);
    out.Count("stream_messages", "Messages read since the stream was created", progress.messages, labels);
    out.Count("stream_rows", "Rows stored since the stream was created", progress.rows, labels);
    out.Count("stream_errors", "Bad messages since the stream was created", progress.errors, labels);
    out.Count("stream_faults", "Failures that have made a stream retry", stream.status.faults, labels);
    if (const auto lag = stream.Lag()) out.Level("stream_lag", "Offsets that are left to read", *lag, labels);
  }
}

void ReadConnections(const std::string& protocol, const ConnectionCounts& counts, Readings& out) {
  const Labels labels{{"protocol", protocol}};
  out.Level("open_connections", "Connections that are open", counts.open, labels);
  out.Count("connections", "Connections that have been let in", counts.opened, labels);
  out.Count("refused_connections", "Connections beyond --max-connections", counts.refused, labels);
}

}  // namespace

struct Metrics::Requests {
  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& counts = prometheus::BuildCounter()
                                                        .Name("fulmar_http_requests_total")
                                                        .Help("HTTP requests that have been answered")
                                                        .Register(registry);
  prometheus::Family<prometheus::Histogram>& times = prometheus::BuildHistogram()
                                                         .Name("fulmar_http_request_seconds")
                                                         .Help("Time from a request's headers to the end of its answer")
                                                         .Register(registry);
  prometheus::Histogram::BucketBoundaries bounds{0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30};
};

Metrics::Metrics(sql::Database& database, std::shared_ptr<const ConnectionCounts> postgres_connections)
    : database_(database),
      postgres_connections_(std::move(postgres_connections)),
      requests_(std::make_unique<Requests>()) {}

Metrics::~Metrics() = default;

void Metrics::CountRequest(std::string_view route, Status status, std::chrono::duration<double> time) {
  Labels labels{{"route", std::string(route)}};
  requests_->times.Add(labels, requests_->bounds).Observe(time.count());
  labels["status"] = std::to_string(static_cast<int>(status));
  requests_->counts.Add(labels).Increment();
}

std::string Metrics::Report() const {
  Readings now;
  now.Level("build_info", "The release, as a label", 1, {{"version", std::string(Version())}});
  ReadWrites(database_.Tables().Counts(), now);
  ReadStatements(database_.Counts(), now);
  ReadConnections("postgresql", *postgres_connections_, now);
  ReadConnections("http", connections, now);
  now.Count("http_rows", "Rows added through /v1/tables/NAME/rows", rows_added);
  for (const auto& [outcome, count] :
       {std::pair{"stored", stored_samples.load()}, {"repeated", repeated_samples}, {"refused", refused_samples}}) {
    now.Count("prometheus_samples", "Samples sent by remote write", count, {{"outcome", outcome}});
  }
  now.Count("http_broken_answers", "Answers that an error has cut short", broken_answers);
  if (database_.Tables().IsWriter()) ReadStreams(database_, now);
  if (const cluster::Node* node = database_.Node()) node->AddReadings(now);
  try {
    ReadTables(*database_.Connect({.is_service = true}), now);
  } catch (const Error& error) {
    // A server that is short of memory is the one whose other figures are wanted most.
    Log(LogLevel::kWarning, "/metrics lacks the figures of tables: {}", error.what());
  }
  return now.Text() + prometheus::TextSerializer().Serialize(requests_->registry.Collect());
}

}  // namespace fulmar::server::http
