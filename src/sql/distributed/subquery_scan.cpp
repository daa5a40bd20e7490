#include "sql/distributed/subquery_scan.h"

#include <fmt/ranges.h>

#include <duckdb/main/client_context_state.hpp>

#include "base/log.h"
#include "cluster/parts.h"
#include "sql/distributed/input_scan.h"
#include "sql/distributed/pinned_session.h"
#include "sql/distributed/planner.h"
#include "sql/distributed/report.h"
#include "sql/distributed/worker.h"
#include "sql/scan/scan_plan.h"

namespace fulmar::sql::distributed {
namespace {

constexpr int kMostAttempts = 3;
// A larger result is read as the client takes it, and so fails if a server that holds some of it is lost.
constexpr uint64_t kMostCarriedResultBytes = uint64_t{32} << 20;

struct SubqueryRunner;

// DuckDB may read a leaf several times, as in a recursive query, and each time must find the same rows.
struct SessionState final : duckdb::ClientContextState {
  static SessionState& Of(duckdb::ClientContext& context) {
    return *context.registered_state->GetOrCreate<SessionState>("fulmar_subqueries");
  }

  using ClientContextState::QueryEnd;
  void QueryEnd() override {
    const std::scoped_lock lock(mutex);
    results.clear();
  }

  std::mutex mutex;
  std::map<std::shared_ptr<const SubqueryRunner>, std::shared_ptr<const Output>> results;
  std::vector<std::string> report;
};

struct SubqueryRunner : std::enable_shared_from_this<SubqueryRunner> {
  SubqueryRunner(Worker& own_worker, const Instance& own_instance, Subquery own_subquery, bool explained)
      : worker(own_worker), instance(own_instance), subquery(std::move(own_subquery)), is_explained(explained) {}

  std::shared_ptr<InputReader> Open(duckdb::ClientContext& context, const std::stop_token& stop) const {
    SessionState& state = SessionState::Of(context);
    std::unique_lock lock(state.mutex);
    if (!state.results.contains(shared_from_this())) {
      lock.unlock();
      std::vector<std::string> report;
      std::shared_ptr<const Output> result = Run(context, stop, report);
      lock.lock();
      state.results.emplace(shared_from_this(), std::move(result));
      if (is_explained) std::ranges::move(report, std::back_inserter(state.report));
    }
    return std::make_shared<InputReader>(Reading{worker, stop}, state.results.at(shared_from_this())->All());
  }

  std::shared_ptr<const Output> Run(duckdb::ClientContext& client, const std::stop_token& stop,
                                    std::vector<std::string>& report) const {
    const PinnedSession session(instance, worker.Parts().SnapshotAt(subquery.position), subquery.setting_values);
    for (int attempt = 1;; ++attempt) {
      try {
        Stages stages(worker, session.Context(), subquery, client, stop);
        const std::shared_ptr<Output> result = RunInStages(stages, Unpack(session.Context(), subquery.plan));
        if (result->bytes <= kMostCarriedResultBytes) stages.Carry(*result);
        report = stages.Report(*result);
        return result;
      } catch (const Error& error) {
        const bool is_outage =
            error.State() == kLostRows || error.State() == cluster::kUnreachable || error.State() == cluster::kRefused;
        if (!is_outage || stop.stop_requested()) throw;
        if (attempt == kMostAttempts) throw Error(cluster::kUnavailable, "{}", error.what());
        Log(LogLevel::kWarning, "starting a query again: {}", error.what());
      }
    }
  }

  Worker& worker;
  const Instance& instance;
  Subquery subquery;
  bool is_explained = false;
};

}  // namespace

OperatorPointer ScanOfSubquery(Worker& worker, const Instance& instance, OperatorPointer& replaced, Subquery subquery,
                               bool is_explained) {
  InputScan scan{.name = "DISTRIBUTED", .opener = &worker.Coordinators()};
  std::set<std::string> tables;
  ForEachOperator(replaced, [&](OperatorPointer& operation) {
    scan.is_ordered |= operation->type == duckdb::LogicalOperatorType::LOGICAL_ORDER_BY ||
                       operation->type == duckdb::LogicalOperatorType::LOGICAL_TOP_N;
    const ScanPlan* table = ScanPlan::Of(*operation);
    if (table != nullptr) tables.insert(table->program.Table().Definition().name);
  });
  scan.description["Tables"] = fmt::to_string(fmt::join(tables, "\n"));
  const auto runner = std::make_shared<const SubqueryRunner>(worker, instance, std::move(subquery), is_explained);
  scan.open = std::bind_front(&SubqueryRunner::Open, runner);
  return ScanInPlaceOf(*replaced, std::move(scan));
}

std::vector<std::string> TakeReport(duckdb::ClientContext& context) {
  SessionState& state = SessionState::Of(context);
  const std::scoped_lock lock(state.mutex);
  return std::exchange(state.report, {});
}

}  // namespace fulmar::sql::distributed
