#pragma once

#include <chrono>
#include <duckdb/main/client_context.hpp>
#include <duckdb/storage/object_cache.hpp>
#include <memory>
#include <mutex>

#include "sql/catalog/system_rows.h"
#include "sql/rules/rule_runner.h"
#include "table/compaction.h"
#include "table/table_task.h"

namespace fulmar::cluster {
class Node;
}

namespace fulmar::sql {

namespace rollups {
class Registry;
}

// The compaction, the rules and the building of rollups of one database, which owns it. Thread-safe.
class Upkeep final : public duckdb::ObjectCacheEntry {
 public:
  // Gives the database one, and the procedures flush and compact. Call it once, before the configuration is locked.
  static void Register(Instance& instance);
  static Upkeep& Of(duckdb::DatabaseInstance& database);

  Upkeep(Instance& instance, rollups::Registry& registry);

  // Between these calls, it works in the background too.
  void Start(std::chrono::milliseconds interval);
  void Stop();

  std::vector<catalog::TableId> CommittedTables() const;
  void Flush(catalog::TableId table, const table::Pace& pace);
  void Compact(catalog::TableId table, const table::Pace& pace);

  // Why the background last failed to build the rollups of a table, if it did.
  std::optional<std::string> RollupFailure(catalog::TableId table);

  // system.compaction and system.check.
  static SystemTable CompactionTable();
  static SystemTable CheckTable();

  static std::string ObjectType() { return "fulmar_upkeep"; }
  std::string GetObjectType() override { return ObjectType(); }
  // Keeps it from being evicted.
  duckdb::optional_idx GetEstimatedCacheMemory() const override { return {}; }

 private:
  static void ListTables(duckdb::ClientContext& context, const catalog::Transaction& transaction,
                         const SystemTable::AddRow& add_row);
  static void ListProblems(duckdb::ClientContext& context, const catalog::Transaction& transaction,
                           const SystemTable::AddRow& add_row);

  void UpdateRollups(catalog::TableId table, const table::Pace& pace);
  void StartRewriting(std::chrono::milliseconds interval);
  table::TableTask::Step Leased(const std::string& work, table::TableTask::Step step) const;

  cluster::Node* node_;
  table::Tables& tables_;
  table::Compactor compactor_;
  RuleRunner rules_;
  rollups::Registry& rollups_;
  std::mutex mutex_;
  std::unique_ptr<table::TableTask> compacting_;
  std::unique_ptr<table::TableTask> applying_rules_;
  std::unique_ptr<table::TableTask> building_rollups_;
  std::unique_ptr<table::TableTask> catching_up_rollups_;
};

}  // namespace fulmar::sql
