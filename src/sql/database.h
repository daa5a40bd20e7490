#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sql/session.h"

namespace fulmar::cluster {
class Node;
}

namespace fulmar::table {
class Tables;
}

namespace fulmar::sql {

// Limits on large statements, which are all but the small ones of the served path and the session's own commands.
struct AdmissionLimits {
  std::optional<unsigned> running;  // By default two for each thread, and at least 8.
  unsigned queued = 1000;
};

struct DatabaseOptions {
  std::filesystem::path data_directory;  // Created if it is missing.
  std::optional<uint64_t> memory_bytes;  // By default 80% of the machine's.
  std::optional<unsigned> threads;       // By default one for each core.

  // Set for a database that takes SQL from the network. Statements then reach no file outside these folders, none
  // in the data folder, and no setting that outlives their session. Unset, they have the process's own file access.
  std::optional<std::vector<std::filesystem::path>> allowed_directories;
  // With them, the places in S3, GCS and HDFS that external tables may read.
  std::vector<std::string> allowed_urls;

  // Set for a database that has many clients. The threads that run its large statements then have a low priority.
  std::optional<AdmissionLimits> admission;

  // Statements that take this long are logged.
  std::optional<std::chrono::milliseconds> slow_query;

  // Set for a server of a cluster. The data folder then holds only scratch files.
  std::shared_ptr<cluster::Node> node;
};

// Since the database was opened, but for the first three.
struct StatementCounts {
  uint64_t running = 0;  // Large ones.
  uint64_t queued = 0;
  uint64_t cached_plans = 0;
  uint64_t plan_misses = 0;
  uint64_t served_reads = 0;
  uint64_t served_inserts = 0;
  uint64_t general = 0;  // Those that were planned for one run.
  uint64_t queue_waits = 0;
  uint64_t queue_wait_microseconds = 0;
  uint64_t refusals = 0;
  uint64_t retries = 0;  // After a conflict.
  uint64_t timeouts = 0;
};

struct Instance;

// An open data folder. Any thread may call it, and it outlives its sessions.
class Database {
 public:
  // Throws if another process has the folder open.
  explicit Database(const DatabaseOptions& options);
  ~Database();

  // In a cluster, only roots take sessions that are not a service's.
  std::unique_ptr<Session> Connect(const SessionOptions& options = {});

  // A folder inside the data folder for scratch files. It is emptied each time that the database opens.
  const std::filesystem::path& SpillDirectory() const;

  StatementCounts Counts() const;
  table::Tables& Tables() const;
  // Null outside a cluster.
  cluster::Node* Node() const;
  // For the SQL layer's services. It is opaque to the layers above.
  Instance& Internals() const { return *instance_; }

 private:
  std::unique_ptr<Instance> instance_;
};

}  // namespace fulmar::sql
