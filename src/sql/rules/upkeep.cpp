#include "sql/rules/upkeep.h"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/function/function_set.hpp>
#include <duckdb/function/table_function.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/binder.hpp>

#include "cluster/node.h"
#include "sql/access/session_rights.h"
#include "sql/catalog/attach.h"
#include "sql/catalog/table_access.h"
#include "sql/database.h"
#include "sql/errors.h"
#include "sql/external/reports.h"
#include "sql/limits/allocation_guard.h"
#include "sql/rollups/registry.h"
#include "sql/rules/background_upkeep.h"
#include "sql/session/instance.h"
#include "table/check.h"
#include "table/tables.h"

namespace fulmar::sql {
namespace {

using duckdb::Value;

// A pass of the rules costs the same for a few new rows as for many, so they wait for more.
constexpr int kIntervalsPerRulePass = 5;
constexpr std::chrono::milliseconds kCatchUpInterval{20};

struct ProcedureBinding final : duckdb::TableFunctionData {
  // Nothing for all.
  std::optional<catalog::TableId> table;
};

catalog::TableId ResolveTable(duckdb::ClientContext& context, const Value& argument) {
  if (argument.IsNull()) throw Error(sqlstate::kBadParameter, "the name of the table can't be NULL");
  const duckdb::QualifiedName name = duckdb::QualifiedName::Parse(argument.ToString());
  const duckdb::TableCatalogEntry* entry = &StoredTableNamed(context, name);
  const catalog::TableDefinition& table = DefinitionOf(*entry);
  access::Require(context, access::Privilege::kAdmin, access::Object::Of(table));
  return table.id;
}

duckdb::unique_ptr<duckdb::FunctionData> BindProcedure(duckdb::ClientContext& context,
                                                       duckdb::TableFunctionBindInput& input,
                                                       duckdb::vector<duckdb::LogicalType>& types,
                                                       duckdb::vector<duckdb::Identifier>& names) {
  types.emplace_back(duckdb::LogicalType::BOOLEAN);
  names.emplace_back("done");
  auto binding = duckdb::make_uniq<ProcedureBinding>();
  if (input.inputs.empty()) access::RequireAdministrator(context, "working on all tables");
  if (!input.inputs.empty()) binding->table = CalledByDuckDb([&] { return ResolveTable(context, input.inputs[0]); });
  return binding;
}

table::Pace CheckForCancel(duckdb::ClientContext& context) {
  return [&context] {
    if (context.IsInterrupted()) throw Error(sqlstate::kCancelled, "the statement was cancelled");
  };
}

// It gives no rows, so DuckDB calls it once.
template <void (Upkeep::*kWork)(catalog::TableId, const table::Pace&)>
void RunProcedure(duckdb::ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& /*output*/) {
  Upkeep& upkeep = Upkeep::Of(*context.db);
  const std::optional<catalog::TableId> named = input.bind_data->Cast<ProcedureBinding>().table;
  const AllocationGuard unguarded(Refusable::kNone);
  CalledByDuckDb([&] {
    for (const catalog::TableId table : upkeep.CommittedTables()) {
      if (!named || table == *named) (upkeep.*kWork)(table, CheckForCancel(context));
    }
  });
}

duckdb::TableFunctionSet Procedure(const char* name, duckdb::table_function_t run) {
  duckdb::TableFunctionSet overloads(name);
  for (const auto& signature : {duckdb::FunctionSignature(),
                                duckdb::FunctionSignature().AddPositionalOnly("table", duckdb::LogicalType::VARCHAR)}) {
    duckdb::TableFunction function(signature, run, BindProcedure);
    function.call_return_type = duckdb::StatementReturnType::NOTHING;
    overloads.AddFunction(std::move(function));
  }
  return overloads;
}

Value FailureOf(const table::TableTask* task, catalog::TableId table) {
  const std::optional<std::string> failure = task != nullptr ? task->Failure(table) : std::nullopt;
  return failure ? AnyText(*failure) : Value();
}

}  // namespace

void Upkeep::Register(Instance& instance) {
  duckdb::DatabaseInstance& database = *instance.duckdb->instance;
  database.GetObjectCache().GetOrCreate<Upkeep>(ObjectType(), instance, rollups::Registry::Of(database));
  duckdb::ExtensionLoader loader(database, kDatabaseName);
  loader.RegisterFunction(Procedure("flush", RunProcedure<&Upkeep::Flush>));
  loader.RegisterFunction(Procedure("compact", RunProcedure<&Upkeep::Compact>));
}

Upkeep& Upkeep::Of(duckdb::DatabaseInstance& database) { return *database.GetObjectCache().Get<Upkeep>(ObjectType()); }

Upkeep::Upkeep(Instance& instance, rollups::Registry& registry)
    : node_(instance.node.get()),
      tables_(*instance.tables),
      compactor_(tables_),
      rules_(instance),
      rollups_(registry) {}

void Upkeep::Start(std::chrono::milliseconds interval) {
  const std::scoped_lock lock(mutex_);
  const cluster::Roles roles = node_ != nullptr ? node_->Options().roles : cluster::Roles();
  if (roles.compact) StartRewriting(interval);
  if (!roles.root) return;
  building_rollups_ = std::make_unique<table::TableTask>(
      "building the materialized views", tables_, interval,
      [this](catalog::TableId table, const table::Pace& pace) {
        rollups_.Update(table, rollups::Rollup::Effort::kBackground, pace);
        return false;
      },
      [this] {
        rollups_.RetireDropped();
        return rollups_.TakeUnfinished();
      });
  // On a thread of its own, so that building a whole rollup doesn't hold up the dashboards of another.
  catching_up_rollups_ = std::make_unique<table::TableTask>(
      "grouping the newest rows", tables_, interval,
      [this](catalog::TableId table, const table::Pace& pace) {
        rollups_.CatchUp(table, pace);
        return false;
      },
      [this] { return rollups_.InDemand(); }, kCatchUpInterval);
}

void Upkeep::StartRewriting(std::chrono::milliseconds interval) {
  const auto apply_rules = [this](catalog::TableId table, const table::Pace& pace) {
    rules_.Step(table, pace);
    return false;
  };
  compacting_ = std::make_unique<table::TableTask>(
      "compaction", tables_, interval, Leased("compaction", std::bind_front(&table::Compactor::Step, &compactor_)));
  applying_rules_ = std::make_unique<table::TableTask>("applying the rules", tables_, interval * kIntervalsPerRulePass,
                                                       Leased("rules", apply_rules));
}

// The lease only spares a second server the same work. What keeps two from both committing it is the conflict.
table::TableTask::Step Upkeep::Leased(const std::string& work, table::TableTask::Step step) const {
  if (node_ == nullptr) return step;
  return [node = node_, work, step = std::move(step)](catalog::TableId table, const table::Pace& pace) {
    bool has_more = false;
    node->WithLease(fmt::format("{} of table {}", work, table), [&] { has_more = step(table, pace); });
    return has_more;
  };
}

void Upkeep::Stop() {
  const std::scoped_lock lock(mutex_);
  catching_up_rollups_.reset();
  building_rollups_.reset();
  applying_rules_.reset();
  compacting_.reset();
}

std::vector<catalog::TableId> Upkeep::CommittedTables() const {
  std::vector<catalog::TableId> ids;
  for (const auto snapshot = tables_.Latest(); const auto& table : snapshot->Tables())
    ids.push_back(table->Definition().id);
  return ids;
}

void Upkeep::Flush(catalog::TableId table, const table::Pace& pace) {
  pace();
  tables_.Flush(table);
  UpdateRollups(table, pace);
}

void Upkeep::Compact(catalog::TableId table, const table::Pace& pace) {
  compactor_.CompactFully(table, pace, [&] {
    pace();
    tables_.Flush(table);
    rules_.ApplyFully(table, pace);
    tables_.Flush(table);
  });
  UpdateRollups(table, pace);
}

void Upkeep::UpdateRollups(catalog::TableId table, const table::Pace& pace) {
  rollups_.Update(table, rollups::Rollup::Effort::kAll, pace);
}

std::optional<std::string> Upkeep::RollupFailure(catalog::TableId table) {
  const std::scoped_lock lock(mutex_);
  return building_rollups_ ? building_rollups_->Failure(table) : std::nullopt;
}

SystemTable Upkeep::CompactionTable() {
  const duckdb::LogicalType text = duckdb::LogicalType::VARCHAR;
  const duckdb::LogicalType number = duckdb::LogicalType::BIGINT;
  return {"compaction",
          {{"schema_name", text},
           {"table_name", text},
           {"rewrites", number},
           {"rows_rewritten", number},
           {"compaction_error", text},
           {"rule_passes", number},
           {"rules_error", text}},
          ListTables};
}

SystemTable Upkeep::CheckTable() {
  const duckdb::LogicalType text = duckdb::LogicalType::VARCHAR;
  return {"check", {{"file", text}, {"table_name", text}, {"problem", text}}, ListProblems};
}

void Upkeep::ListTables(duckdb::ClientContext& context, const catalog::Transaction& transaction,
                        const SystemTable::AddRow& add_row) {
  Upkeep& upkeep = Of(*context.db);
  const std::scoped_lock lock(upkeep.mutex_);
  for (const auto snapshot = transaction.Current(); const auto& table : snapshot->Tables()) {
    const catalog::TableDefinition& definition = table->Definition();
    const table::CompactionCounts counts = upkeep.compactor_.Counts(definition.id);
    add_row({definition.schema, definition.name, Number(counts.rewrites), Number(counts.rows_rewritten),
             FailureOf(upkeep.compacting_.get(), definition.id), Number(upkeep.rules_.Passes(definition.id)),
             FailureOf(upkeep.applying_rules_.get(), definition.id)});
  }
}

void Upkeep::ListProblems(duckdb::ClientContext& context, const catalog::Transaction& transaction,
                          const SystemTable::AddRow& add_row) {
  Upkeep& upkeep = Of(*context.db);
  std::vector<table::Problem> problems = table::CheckTables(upkeep.tables_, CheckForCancel(context));
  std::ranges::move(upkeep.rollups_.Check(CheckForCancel(context)), std::back_inserter(problems));
  std::ranges::move(external::CheckFiles(context, *transaction.Current()), std::back_inserter(problems));
  for (const table::Problem& problem : problems) {
    add_row({AnyText(problem.file), problem.table.empty() ? duckdb::Value() : AnyText(problem.table),
             AnyText(problem.description)});
  }
}

BackgroundUpkeep::BackgroundUpkeep(Database& database, std::chrono::milliseconds interval)
    : upkeep_(Upkeep::Of(*database.Internals().duckdb->instance)) {
  if (interval.count() > 0) upkeep_.Start(interval);
}

BackgroundUpkeep::~BackgroundUpkeep() { upkeep_.Stop(); }

}  // namespace fulmar::sql
