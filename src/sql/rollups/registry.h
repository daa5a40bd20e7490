#pragma once

#include <duckdb/storage/object_cache.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "sql/rollups/rollup.h"

namespace fulmar::sql::rollups {

// The rollups of one database, which owns it. Each is bound when it is first needed. Thread-safe.
class Registry final : public duckdb::ObjectCacheEntry {
 public:
  // Gives the database one, and removes the files of rollups that it no longer has. Call it once.
  static void Register(duckdb::DatabaseInstance& database, table::Tables& tables);
  static Registry& Of(duckdb::DatabaseInstance& database);

  Registry(duckdb::DatabaseInstance& database, table::Tables& tables);

  // The definitions may be those of any transaction.
  std::shared_ptr<Rollup> Get(const catalog::TableDefinition& table, const catalog::RollupDefinition& rollup);

  // Updates the committed rollups of a table, if it exists.
  void Update(catalog::TableId table, Rollup::Effort effort, const table::Pace& pace);
  // The tables for which that has left work, since the last call.
  std::set<catalog::TableId> TakeUnfinished();
  // The tables that have a rollup for which CatchUp has work.
  std::set<catalog::TableId> InDemand();
  void CatchUp(catalog::TableId table, const table::Pace& pace);
  // Removes the files of those that have been dropped. It visits only tables that have had rollups.
  void RetireDropped();

  std::vector<table::Problem> Check(const table::Pace& pace);

  static std::string ObjectType() { return "fulmar_rollups"; }
  std::string GetObjectType() override { return ObjectType(); }
  // Keeps it from being evicted.
  duckdb::optional_idx GetEstimatedCacheMemory() const override { return {}; }

 private:
  struct Entry {
    // Null until it is needed. Until then, the files wait here.
    std::shared_ptr<Rollup> rollup;
    std::set<std::string> files;
  };

  duckdb::DatabaseInstance& database_;
  table::Tables& tables_;
  std::mutex mutex_;
  // By table and RollupDefinition::id.
  std::map<std::pair<catalog::TableId, std::string>, Entry> entries_;
  std::set<catalog::TableId> unfinished_;
};

}  // namespace fulmar::sql::rollups
