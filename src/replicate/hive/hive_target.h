#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "replicate/hive/definitions.h"
#include "replicate/hive/folders.h"
#include "replicate/hive/metastore.h"
#include "replicate/hive/target.h"

// The parts of the target that is another metastore.
namespace fulmar::replicate::hive {

// What they all work with. Thread-safe.
struct Sides {
  Sides(const RouteOptions& options, std::shared_ptr<Metastore> source_metastore)
      : options(options), source(std::move(source_metastore)), target(options.target, options.stop), folders(options) {}

  Definitions MakeDefinitions() const { return Definitions(source->Id()); }
  // The target's location for one of the source's. Empty if that is.
  std::string Relocated(const std::string& location) const;
  // Whether the target's object is at the place for `location`.
  bool IsInPlace(const Storage& replica, const std::string& location) const;
  Database ReplicaOf(const Database& database) const;
  // Creates it unless the target has it.
  void ProvideDatabase(const std::string& name);

  const RouteOptions options;
  const std::shared_ptr<Metastore> source;
  Metastore target;
  Folders folders;
  std::mutex creating_database;
};

// The failure of a job that would replace or drop `what`, such as "the table sales.orders".
Error NotOurs(const std::string& what);

// As Target has them.
void SyncTable(Sides& sides, Work& work, const std::optional<Table>& table);
void SyncPartitions(Sides& sides, Work& work, const Table& table, std::span<const std::optional<Partition>> partitions);
void Verify(Sides& sides, const TableName& name, const Target::Report& report);

}  // namespace fulmar::replicate::hive
