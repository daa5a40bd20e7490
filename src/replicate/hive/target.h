#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "replicate/hive/metastore.h"
#include "replicate/hive/objects.h"
#include "replicate/route.h"

namespace fulmar::replicate::hive {

// Job::detail of a table's job that must compare the partitions too. Other details are the target's own.
inline constexpr std::string_view kWithPartitions = "partitions";
// How Job::detail starts for a renamed partition. The old name follows, and gets a job of its own afterwards.
inline constexpr std::string_view kRenamedFrom = "renamed from ";

// Where the tables of a Hive source go. Each call is given what the source has now, or nothing if it has no such
// object, and makes the target equal to it. Tables that are not selected, or not supported, never get here.
// Thread-safe.
class Target {
 public:
  using Report = std::function<void(std::string what)>;

  virtual ~Target() = default;

  // The databases and tables that may be replicas, as Job::table names them. A comparison gives each a job.
  virtual std::vector<std::string> Names() = 0;

  // For the one job of `work`. A table may come before its database.
  virtual void SyncDatabase(Work& work, const std::optional<Database>& database) = 0;
  // For the one job of `work`: the definition, and the files if there are no partitions. After a rename, a job for
  // Job::old_table follows. Where the job has kWithPartitions, the target does Work::Add with PartitionJobs.
  virtual void SyncTable(Work& work, const std::optional<Table>& table) = 0;
  // One partition for each job of `work`.
  virtual void SyncPartitions(Work& work, const Table& table, std::span<const std::optional<Partition>> partitions) = 0;

  // Says what differs for a database or table, checksums included.
  virtual void Verify(const TableName& name, const Report& report) = 0;
  virtual void Publish(std::span<const TableStatus> /*tables*/) {}
};

// Follows the notification log of `source`, which the target may hold too. Sends no request.
std::unique_ptr<Route> MakeRoute(const RouteOptions& options, std::shared_ptr<Metastore> source,
                                 std::unique_ptr<Target> target);

// A job that carries on the work of `cause`, and so has its lag and its rank.
Job Following(const Job& cause, std::string table, std::string part, std::string_view detail);
// A job for each partition of either side, on behalf of the table's job `cause`.
std::vector<Job> PartitionJobs(const Job& cause, std::vector<std::string> of_source,
                               const std::vector<std::string>& of_target);

}  // namespace fulmar::replicate::hive
