#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "replicate/job.h"
#include "replicate/server_access.h"
#include "replicate/table_status.h"
#include "replicate/transfer.h"
#include "store/url.h"

namespace fulmar::replicate {

// A batch of jobs, as the scheduler hands it to a route. For the thread that runs it. A job is named by its place in
// the batch, and is done when Run returns unless one of these calls has said otherwise.
class Work {
 public:
  virtual ~Work() = default;

  virtual std::span<const Job> Jobs() const = 0;

  // Call before copying for a job. If false, leave the job alone: it is too large to run beside small ones, and will
  // come again in a batch of its own.
  virtual bool Admit(size_t job, uint64_t bytes) = 0;
  // The job will be tried again after a pause that grows, and its table shows the error.
  virtual void Fail(size_t job, const Error& error) = 0;
  // The job can never be done. Its table shows the reason until a later job of that table succeeds.
  virtual void Refuse(size_t job, std::string reason) = 0;
  // The job waits for another that is running, and will come again shortly.
  virtual void Postpone(size_t job) = 0;
  // Further jobs, which are logged together with the end of this batch.
  virtual void Add(std::vector<Job> jobs) = 0;
};

struct Changes {
  std::vector<Job> jobs;
  // Logged with the jobs, and given to the next Poll, also after a restart.
  std::string cursor;
  // Whether the source had no more to tell when it was asked.
  bool is_current = true;
};

// What differs between the two sides, as in {"sales.orders", "day=1/a.parquet has other bytes"}.
struct Difference {
  std::string table;
  std::string what;
};

// How the changes of one source reach one target. Poll and Publish each have a thread, and Run has several. No
// batch starts unless the last Poll succeeded. A failure is an Error; the service tries again after a pause.
class Route {
 public:
  struct Batching {
    size_t most_jobs = 1;
    // Otherwise a batch is one table's own job, or jobs of its parts. If set, one batch of fresh jobs runs at a time.
    bool spans_tables = false;
  };

  virtual ~Route() = default;

  virtual Batching Batches() const = 0;
  // The changes after `cursor`. If there are none it waits for some, for a second at most, at a cost that does not
  // depend on the number of tables. For an empty cursor, or one that the source no longer knows, it notes the source's
  // place and then gives a backfill job for each object of either side.
  virtual Changes Poll(const std::string& cursor, const std::stop_token& stop) = 0;
  // Files first and metadata last. If it throws, each job that it has not ruled on has failed.
  virtual void Run(Work& work) = 0;
  // Compares definitions and checksums, and changes nothing. `report` may be called by many threads.
  virtual void Verify(const std::function<void(const Difference&)>& report, const std::stop_token& stop) = 0;
  // Called each second, with the tables whose states have changed, for a Fulmar target's system.replication.
  virtual void Publish(std::span<const TableStatus> /*tables*/) {}
};

struct RouteOptions {
  // "HOST:PORT" of each end.
  std::string source;
  std::string target;
  ServerAccess source_access;
  ServerAccess target_access;
  std::optional<store::Url> target_root;
  // Locations under one of these keep their path from there on. Others keep their whole path.
  std::vector<store::Url> source_roots;
  // The patterns of --tables, and whether they take a table or view or, for an empty name, its schema.
  std::vector<std::string> patterns;
  std::function<bool(std::string_view schema, std::string_view name)> selects;
  // Whether an object of the target that this source did not make may be replaced.
  bool may_overwrite = false;
  // Whether tablets go through the replicator even if it reaches both stores.
  bool always_relays = false;
  std::shared_ptr<Transfers> transfers;
  std::stop_token stop;
};

// None of them sends a request.
std::unique_ptr<Route> MakeFulmarRoute(RouteOptions options);
std::unique_ptr<Route> MakeHiveToHiveRoute(RouteOptions options);
std::unique_ptr<Route> MakeHiveToFulmarRoute(RouteOptions options);

}  // namespace fulmar::replicate
