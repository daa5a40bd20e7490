#include "sql/distributed/selection.h"

#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/filter/expression_filter.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_materialized_cte.hpp>

#include "base/log.h"
#include "cluster/parts.h"
#include "sql/catalog/table_access.h"
#include "sql/distributed/pinned_session.h"
#include "sql/distributed/planner.h"
#include "sql/distributed/report.h"
#include "sql/distributed/scans.h"
#include "sql/distributed/subquery_scan.h"
#include "sql/scan/scan_plan.h"
#include "sql/scan/value_tests.h"

namespace fulmar::sql::distributed {
namespace {

using duckdb::LogicalOperator;
using enum duckdb::LogicalOperatorType;

// A query that reads fewer shards' worth of rows is done before the requests would have been answered.
constexpr uint64_t kLeastShards = 10;

// Whether any server gets the same from it. DuckDB itself calls `error` for a subquery with too many rows.
bool IsPortable(const duckdb::Expression& expression) {
  if (expression.HasParameter()) return false;
  if (expression.IsConsistent()) return true;
  if (expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_FUNCTION && !IsCall(expression, "error", 1))
    return false;
  bool has_parts = false;
  bool is_portable = true;
  duckdb::ExpressionIterator::EnumerateChildren(expression, [&](const duckdb::Expression& part) {
    has_parts = true;
    is_portable &= IsPortable(part);
  });
  return has_parts && is_portable;
}

// What is known of an operator and all below it.
struct Subtree {
  void Add(const Subtree& other) {
    is_portable &= other.is_portable;
    does_work |= other.does_work;
    scans.insert(scans.end(), other.scans.begin(), other.scans.end());
    outer_names.insert(other.outer_names.begin(), other.outer_names.end());
  }

  bool is_portable = true;
  // Whether it does more than pass rows on.
  bool does_work = false;
  std::vector<duckdb::LogicalGet*> scans;
  // The WITH queries that it reads and does not define.
  std::set<duckdb::TableIndex> outer_names;
};

class Selector {
 public:
  Selector(Worker& worker, const Instance& instance, duckdb::Optimizer& optimizer, const Settings& settings,
           bool is_explained)
      : worker_(worker),
        instance_(instance),
        optimizer_(optimizer),
        context_(optimizer.GetContext()),
        settings_(settings),
        is_explained_(is_explained) {}

  void Select(OperatorPointer& plan) {
    Survey(*plan);
    Replace(plan);
  }

 private:
  const Subtree& Survey(LogicalOperator& operation) {
    constexpr std::array kPassing = {LOGICAL_GET, LOGICAL_PROJECTION, LOGICAL_LIMIT, LOGICAL_UNION, LOGICAL_UNNEST};
    Subtree subtree{.is_portable = CanBeStaged(operation.type),
                    .does_work = std::ranges::count(kPassing, operation.type) == 0};
    for (const OperatorPointer& child : operation.children) subtree.Add(Survey(*child));
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(operation, [&](ExpressionPointer* expression) {
      subtree.is_portable = subtree.is_portable && IsPortable(**expression);
    });
    if (operation.type == LOGICAL_GET) {
      auto& get = operation.Cast<duckdb::LogicalGet>();
      subtree.is_portable &= ReadsCommittedTable(get);
      subtree.does_work = get.table_filters.HasFilters();
      subtree.scans.push_back(&get);
    } else if (operation.type == LOGICAL_CTE_REF) {
      subtree.outer_names.insert(operation.Cast<duckdb::LogicalCTERef>().cte_index);
    } else if (operation.type == LOGICAL_MATERIALIZED_CTE) {
      subtree.outer_names.erase(operation.Cast<duckdb::LogicalMaterializedCTE>().table_index);
    }
    return subtrees_[&operation] = std::move(subtree);
  }

  // Only the root has what its transaction has changed, its rollups, and the meaning of a row's id.
  bool ReadsCommittedTable(duckdb::LogicalGet& get) {
    const ScanPlan* scan = ScanPlan::Of(get);
    if (scan == nullptr || scan->rollup || std::ranges::any_of(get.GetColumnIds(), &duckdb::ColumnIndex::IsRowIdColumn))
      return false;
    for (const auto& filter : get.table_filters) {
      if (!IsPortable(*duckdb::ExpressionFilter::GetExpressionFilter(filter.Filter(), "Distribute").expr)) return false;
    }
    snapshot_ = &TransactionOf(context_, scan->table.ParentCatalog()).Base();
    return snapshot_->FindTable(TableOf(get).Definition().id).get() == &TableOf(get);
  }

  bool IsWorthSending(const Subtree& subtree) const {
    if (settings_.distribution == Use::kOn) return !subtree.scans.empty();
    if (!subtree.does_work) return false;
    uint64_t rows = 0;
    for (duckdb::LogicalGet* get : subtree.scans) {
      const catalog::TableSnapshot& table = TableOf(*get);
      for (const catalog::TabletPosition tablet : table.Prune(ConditionsOf(context_, *get)))
        rows += table.TabletRows(tablet);
    }
    return rows >= kLeastShards * settings_.shard_rows;
  }

  void Replace(OperatorPointer& operation) {
    // It pairs rows in the order in which they are stored.
    if (operation->type == LOGICAL_POSITIONAL_JOIN) return;
    const Subtree& subtree = subtrees_.at(operation.get());
    if (subtree.is_portable && subtree.outer_names.empty()) {
      if (!IsWorthSending(subtree)) return;
      if (std::optional<std::string> plan = TryPack(operation)) {
        Subquery subquery{snapshot_->Position(), settings_, SettingValuesOf(context_), std::move(*plan),
                          optimizer_.binder.GenerateTableIndex().index};
        operation = ScanOfSubquery(worker_, instance_, operation, std::move(subquery), is_explained_);
        return;
      }
    }
    for (OperatorPointer& child : operation->children) Replace(child);
  }

  // A few of DuckDB's functions can't be written, or can't be read back.
  std::optional<std::string> TryPack(OperatorPointer& operation) const {
    try {
      std::string plan = Pack(operation);
      Unpack(context_, plan);
      return plan;
    } catch (const duckdb::Exception& exception) {
      Log(LogLevel::kDebug, "a part of a query stays on the root: {}", exception.what());
      return std::nullopt;
    }
  }

  Worker& worker_;
  const Instance& instance_;
  duckdb::Optimizer& optimizer_;
  duckdb::ClientContext& context_;
  Settings settings_;
  bool is_explained_;
  const catalog::Snapshot* snapshot_ = nullptr;
  std::map<const LogicalOperator*, Subtree> subtrees_;
};

bool HasOtherDataServer(const cluster::Parts& parts) {
  const auto view = parts.membership.LastView();
  return std::ranges::any_of(view->data_servers,
                             [&](const auto& server) { return server.term != parts.membership.OwnTerm(); });
}

}  // namespace

void Distribute(Worker& worker, const Instance& instance, duckdb::Optimizer& optimizer, OperatorPointer& plan) {
  const Settings settings = Settings::Of(optimizer.GetContext());
  if (settings.distribution == Use::kOff || !worker.Parts().options.roles.root) return;
  if (settings.distribution == Use::kAuto && !HasOtherDataServer(worker.Parts())) return;
  const bool is_explained = plan->type == LOGICAL_EXPLAIN;
  // One that failed may have left lines.
  if (is_explained) TakeReport(optimizer.GetContext());
  Selector(worker, instance, optimizer, settings, is_explained).Select(plan);
}

}  // namespace fulmar::sql::distributed
