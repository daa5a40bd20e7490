#include "replicate/status.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/readings.h"

namespace fulmar::replicate {
namespace {

constexpr size_t kMostTablesInMetrics = 1000;
constexpr size_t kMostTablesInText = 50;
constexpr std::array<const char*, 3> kBreakerStates = {"closed", "open", "probing"};
constexpr std::array<const char*, 5> kTableStates = {"current", "behind", "copying", "failing", "unsupported"};

// Those with errors first, and then those that lag most.
std::vector<const TableReport*> Worst(const std::vector<TableReport>& tables, size_t most) {
  std::vector<const TableReport*> worst(tables.size());
  std::ranges::transform(tables, worst.begin(), [](const TableReport& table) { return &table; });
  std::ranges::stable_sort(worst, std::greater(), [](const TableReport* table) {
    return std::tuple(!table->status.error.empty(), table->status.waiting_jobs > 0, table->lag_seconds);
  });
  worst.resize(std::min(worst.size(), most));
  return worst;
}

double OldestWaitingSeconds(const ServiceReport& service) {
  double oldest = 0;
  for (const TableReport& table : service.tables) {
    if (table.status.behind_since_microseconds != 0) oldest = std::max(oldest, table.lag_seconds);
  }
  return oldest;
}

void ReadLag(const Status& status, Readings& out) {
  const LagFigures& lag = status.service.lag;
  for (const auto& [quantile, seconds] :
       {std::pair{"0.5", lag.median}, {"0.99", lag.p99}, {"0.999", lag.p999}, {"1", lag.highest}}) {
    out.Level("replication_lag_seconds", "From a change on the source until the target had it, over 15 minutes",
              seconds, {{"quantile", quantile}});
  }
  out.Level("replication_oldest_change_seconds", "The age of the oldest change that the target lacks",
            OldestWaitingSeconds(status.service));
  out.Level("replication_objective_seconds", "The lag that --objective allows", status.objective_seconds);
  out.Count("replication_changes", "Fresh changes that have reached the target", lag.changes);
  out.Count("replication_late_changes", "Those that took longer than the objective", lag.over_objective);
}

void ReadJobs(const ServiceReport& service, Readings& out) {
  const JobCounts& jobs = service.jobs;
  for (const auto& [state, count] : {std::pair{"waiting", jobs.waiting},
                                     {"running", jobs.running},
                                     {"retrying", jobs.retrying},
                                     {"refused", jobs.refused}}) {
    out.Level("replication_jobs", "Jobs in the log", count, {{"state", state}});
  }
  out.Count("replication_logged_jobs", "Jobs that have been logged, after coalescing", service.jobs_logged);
  out.Count("replication_done_jobs", "Jobs that have succeeded", service.jobs_done);
  out.Count("replication_failed_jobs", "Tries that have failed", service.jobs_failed);
}

void ReadTables(const std::vector<TableReport>& tables, Readings& out) {
  for (const char* state : kTableStates) {
    const auto count = std::ranges::count(tables, state, [](const TableReport& table) { return table.status.state; });
    out.Level("replication_tables", "Tables that have had a job", static_cast<double>(count), {{"state", state}});
  }
  for (const TableReport* table : Worst(tables, kMostTablesInMetrics)) {
    const prometheus::Labels labels{{"table", table->status.table}};
    out.Level("replication_table_lag_seconds", "The age of a table's oldest waiting change, or the lag of its last",
              table->lag_seconds, labels);
    out.Level("replication_table_failing", "1 while a table shows an error", table->status.error.empty() ? 0 : 1,
              labels);
  }
}

}  // namespace

std::string Status::Metrics() const {
  Readings out;
  out.Level("replication_active", "1 unless this replicator is a standby", is_active ? 1 : 0);
  out.Level("replication_connected", "1 while it can read changes", is_active && service.error.empty() ? 1 : 0);
  ReadLag(*this, out);
  ReadJobs(service, out);
  ReadTables(service.tables, out);
  out.Count("replication_copied_bytes", "Bytes that have been moved", bytes_copied);
  out.Count("replication_copies", "Copies between stores", copies_here, {{"engine", "local"}});
  out.Count("replication_copies", "Copies between stores", copies_on_yarn, {{"engine", "yarn"}});
  out.Count("replication_submission_seconds", "Time until YARN accepted its copies", submission_seconds);
  for (size_t state = 0; breaker && state < kBreakerStates.size(); ++state) {
    out.Level("replication_breaker", "1 for the state of YARN's circuit breaker",
              state == static_cast<size_t>(*breaker) ? 1 : 0, {{"state", kBreakerStates[state]}});
  }
  return out.Text();
}

std::string Status::Json() const {
  using Json = nlohmann::ordered_json;
  const auto text_or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json tables = Json::array();
  for (const auto& [status, lag_seconds] : service.tables) {
    tables.push_back({{"table", status.table},
                      {"state", status.state},
                      {"lag_seconds", lag_seconds},
                      {"waiting_jobs", status.waiting_jobs},
                      {"error", text_or_null(status.error)}});
  }
  const LagFigures& lag = service.lag;
  const JobCounts& jobs = service.jobs;
  const Json fields = {{"source", source},
                       {"target", target},
                       {"role", is_active ? "active" : "standby"},
                       {"error", text_or_null(service.error)},
                       {"lag",
                        {{"objective_seconds", objective_seconds},
                         {"p50", lag.median},
                         {"p99", lag.p99},
                         {"p999", lag.p999},
                         {"max", lag.highest},
                         {"oldest_waiting", OldestWaitingSeconds(service)},
                         {"changes", lag.changes},
                         {"late_changes", lag.over_objective}}},
                       {"jobs",
                        {{"waiting", jobs.waiting},
                         {"running", jobs.running},
                         {"retrying", jobs.retrying},
                         {"refused", jobs.refused},
                         {"logged", service.jobs_logged},
                         {"done", service.jobs_done},
                         {"failed", service.jobs_failed}}},
                       {"copies",
                        {{"bytes", bytes_copied},
                         {"local", copies_here},
                         {"yarn", copies_on_yarn},
                         {"submission_seconds", submission_seconds},
                         {"breaker", breaker ? Json(kBreakerStates.at(static_cast<size_t>(*breaker))) : Json()}}},
                       {"tables", std::move(tables)}};
  return fields.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string Status::Text() const {
  std::string text = fmt::format("{} to {}: {}\n", source, target, is_active ? "active" : "standby");
  if (!service.error.empty()) text += fmt::format("error   {}\n", service.error);
  if (!is_active) return text;
  const LagFigures& lag = service.lag;
  const JobCounts& jobs = service.jobs;
  text +=
      fmt::format("lag     p50 {:.3f} s, p99 {:.3f} s, p99.9 {:.3f} s; {} of {} changes over the objective of {} s\n",
                  lag.median, lag.p99, lag.p999, lag.over_objective, lag.changes, objective_seconds);
  text += fmt::format("jobs    {} waiting, {} running, {} retrying, {} refused; {} done\n", jobs.waiting, jobs.running,
                      jobs.retrying, jobs.refused, service.jobs_done);
  text += fmt::format("copied  {} bytes\n", fmt::group_digits(bytes_copied));
  if (breaker) {
    text += fmt::format("YARN    {} copies; the breaker is {}\n", copies_on_yarn,
                        kBreakerStates.at(static_cast<size_t>(*breaker)));
  }
  for (const TableReport* table : Worst(service.tables, kMostTablesInText)) {
    const TableStatus& status = table->status;
    text += fmt::format("  {:<11} {:>9.3f} s  {}{}{}\n", status.state, table->lag_seconds, status.table,
                        status.error.empty() ? "" : ": ", status.error);
  }
  if (service.tables.size() > kMostTablesInText) {
    text += fmt::format("  and {} more tables, which --json lists\n", service.tables.size() - kMostTablesInText);
  }
  return text;
}

}  // namespace fulmar::replicate
