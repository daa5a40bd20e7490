#include "sql/database.h"

#include <duckdb/common/local_file_system.hpp>
#include <duckdb/main/config.hpp>
#include <duckdb/main/connection.hpp>
#include <future>

#include "base/priority.h"
#include "cluster/node.h"
#include "sql/catalog/attach.h"
#include "sql/distributed/service.h"
#include "sql/errors.h"
#include "sql/external/lake.h"
#include "sql/external/table_scan.h"
#include "sql/limits/allocation_guard.h"
#include "sql/load/copy_from_file.h"
#include "sql/load/load_functions.h"
#include "sql/load/parcel_functions.h"
#include "sql/monitoring/series_functions.h"
#include "sql/native/lowering.h"
#include "sql/pg_catalog/pg_catalog.h"
#include "sql/queries/system_queries.h"
#include "sql/rollups/registry.h"
#include "sql/rollups/routing.h"
#include "sql/rules/upkeep.h"
#include "sql/served/plan_cache.h"
#include "sql/session/connection.h"
#include "sql/session/file_guard.h"
#include "sql/session/instance.h"
#include "sql/session/postgres_settings.h"
#include "sql/session/statement_guard.h"
#include "sql/session/traffic.h"
#include "sql/virtual_tables/routing.h"
#include "sql/write/overwrite.h"
#include "sql/write/parquet_export.h"
#include "sql/write/partitioner.h"
#include "table/tables.h"

namespace fulmar::sql {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kLeastMemoryBytes = uint64_t{64} << 20;
constexpr unsigned kMostThreads = 4096;
constexpr size_t kLeastDefaultRunning = 8;
constexpr const char* kUnusedFolder = "unused";  // Stands in for those that DuckDB would keep in ~/.duckdb.

void CheckLimits(const DatabaseOptions& options) {
  if (options.memory_bytes && *options.memory_bytes < kLeastMemoryBytes) {
    throw Error(sqlstate::kBadParameter, "the memory limit must be at least {} MiB", kLeastMemoryBytes >> 20);
  }
  if (options.threads && (*options.threads == 0 || *options.threads > kMostThreads)) {
    throw Error(sqlstate::kBadParameter, "the number of threads must be from 1 to {}", kMostThreads);
  }
}

std::vector<fs::path> CanonicalFolders(const std::vector<fs::path>& folders) {
  std::vector<fs::path> canonical;
  for (const fs::path& folder : folders) {
    if (!fs::is_directory(folder)) {
      throw Error(sqlstate::kUndefinedFile, "the allowed folder \"{}\" does not exist", folder.string());
    }
    canonical.push_back(fs::canonical(folder));
  }
  return canonical;
}

uint64_t MemoryBytes(const DatabaseOptions& options) {
  duckdb::LocalFileSystem files;
  return options.memory_bytes.value_or(duckdb::DBConfig::GetSystemAvailableMemory(files) / 5 * 4);
}

void Configure(const DatabaseOptions& options, const fs::path& spill_directory, duckdb::DBConfig& config) {
  const uint64_t memory_bytes = MemoryBytes(options);
  config.options.maximum_memory = memory_bytes - table::Tables::MemoryShare(memory_bytes);
  if (options.threads) config.options.maximum_threads = *options.threads;
  config.options.temporary_directory = spill_directory;
  config.SetOptionByName("extension_repository_directory", (spill_directory / kUnusedFolder).string());
  config.SetOptionByName("autoinstall_known_extensions", duckdb::Value(false));
  config.SetOptionByName("autoload_known_extensions", duckdb::Value(false));
  // No table lives in DuckDB's storage, so a fault in one query is no reason to fail all later ones.
  config.SetOptionByName("disable_database_invalidation", duckdb::Value(true));
  config.SetOptionByName("errors_as_json", duckdb::Value(true));
}

// DuckDB's threads inherit the priority of the one that starts them.
duckdb::shared_ptr<duckdb::DuckDB> StartDuckDb(const DatabaseOptions& options, duckdb::DBConfig& config) {
  const auto start = [&] {
    if (options.admission) LowerThreadPriority();
    // With no database of DuckDB's own, there is none in memory for a table to end up in.
    return duckdb::DuckDB::CreateEmpty(&config);
  };
  return std::async(std::launch::async, start).get();
}

std::shared_ptr<Traffic> MakeTraffic(const DatabaseOptions& options, size_t threads) {
  const std::optional<AdmissionLimits>& limits = options.admission;
  if (!limits) return std::make_shared<Traffic>(SIZE_MAX, 0, threads, options.slow_query);
  return std::make_shared<Traffic>(limits->running.value_or(std::max(2 * threads, kLeastDefaultRunning)),
                                   limits->queued, threads, options.slow_query);
}

void Run(duckdb::Connection& connection, const std::string& sql) { ThrowIfError(*connection.Query(sql)); }

// Keeps DuckDB from looking in the user's home folder, or at the machine's time zone and proxy.
void IgnoreSurroundings(duckdb::Connection& connection, const fs::path& spill_directory) {
  const std::string nowhere = QuoteLiteral((spill_directory / kUnusedFolder).string());
  Run(connection, "SET GLOBAL extension_directories = [" + nowhere + "]");
  Run(connection, "SET GLOBAL secret_directory = " + nowhere);
  Run(connection, "SET GLOBAL allow_persistent_secrets = false");
  Run(connection, "SET GLOBAL http_proxy = ''");
  Run(connection, "SET GLOBAL TimeZone = 'UTC'");
  Run(connection, "SET GLOBAL Calendar = 'gregorian'");
}

// DuckDB's own locks, as a second line behind the checks of files, statements and settings.
void LockDown(const Instance& instance, duckdb::Connection& connection, const std::vector<fs::path>& allowed) {
  duckdb::DatabaseInstance& database = *instance.duckdb->instance;
  DisableAdministrativeFunctions(database);
  for (const fs::path& folder : allowed) database.config.AddAllowedDirectory(folder);
  for (const duckdb::Identifier& name : instance.session_settings) database.config.AddAllowedConfig(name);
  Run(connection, "SET GLOBAL enable_external_access = false");
  Run(connection, "SET GLOBAL lock_configuration = true");
}

void Open(const DatabaseOptions& options, Instance& instance) {
  instance.is_restricted = options.allowed_directories.has_value();
  const std::vector<fs::path> allowed = CanonicalFolders(options.allowed_directories.value_or(std::vector<fs::path>()));

  // The catalog or the node locks the folder, so whatever is in the spill folder was left by a process that has gone.
  instance.node = options.node;
  instance.tables =
      std::make_shared<table::Tables>(options.data_directory, table::Tables::MemoryShare(MemoryBytes(options)),
                                      options.node ? &options.node->Sharing() : nullptr);
  const fs::path data_directory = fs::canonical(options.data_directory);
  instance.spill_directory = data_directory / "spill";
  fs::remove_all(instance.spill_directory);
  fs::create_directory(instance.spill_directory);

  duckdb::DBConfig config;
  Configure(options, instance.spill_directory, config);
  if (instance.is_restricted) config.file_system = MakeGuardedFileSystem(allowed, data_directory);
  instance.duckdb = StartDuckDb(options, config);
  instance.traffic = MakeTraffic(options, instance.duckdb->NumberOfThreads());
  instance.plans = std::make_shared<PlanCache>();

  duckdb::DatabaseInstance& database = *instance.duckdb->instance;
  const auto built_in_settings = database.config.GetExtensionSettings();
  GuardAllocations(database, options.admission ? std::optional(MemoryBytes(options)) : std::nullopt);
  CheckCopiedFiles(database);
  ExportWideIntegersExactly(database);
  RegisterPostgresSettings(database.config);
  AttachCatalog(*instance.duckdb, instance.tables);
  virtual_tables::RegisterRouting(database);
  distributed::Service::Register(instance);
  RegisterReplacePartitions(database);
  rollups::Registry::Register(database, *instance.tables);
  rollups::RegisterRouting(database);
  // Optimizers run in the order of registering, and this one needs plans that have been routed.
  RegisterNativeEngine(database);
  Upkeep::Register(instance);
  RegisterLoadFunctions(instance);
  RegisterParcelFunctions(instance);
  external::Limits limits{allowed, data_directory};
  for (const std::string& url : options.allowed_urls) limits.urls.push_back(store::ParseUrl(url));
  external::Lake::Register(database, instance.is_restricted ? std::optional(limits) : std::nullopt);
  external::RegisterTableScan(database);
  RegisterSeriesFunctions(database);
  RegisterQueryLog(database, instance.traffic->queries);
  pg_catalog::Register(database);
  instance.session_settings = SessionSettingNames(database.config, built_in_settings);

  duckdb::Connection connection(database);
  IgnoreSurroundings(connection, instance.spill_directory);
  if (instance.is_restricted) LockDown(instance, connection, allowed);
  instance.tables->StartFlushing(MakePartitioner(database));
  if (instance.node) instance.node->Open(*instance.tables);
}

}  // namespace

Database::Database(const DatabaseOptions& options) : instance_(std::make_unique<Instance>()) {
  CheckLimits(options);
  try {
    Open(options, *instance_);
  } catch (const duckdb::Exception& exception) {
    throw FromDuckDb(duckdb::ErrorData(exception));
  } catch (const fs::filesystem_error& error) {
    throw Error(sqlstate::kIoError, "{}", error.what());
  }
}

// Flushes use DuckDB, which is destroyed before the tables are.
Database::~Database() {
  if (distributed::Service* service = distributed::Service::Of(*instance_->duckdb->instance)) service->Close();
  instance_->tables->StopFlushing();
  rollups::Registry::Of(*instance_->duckdb->instance).RetireDropped();
}

std::unique_ptr<Session> Database::Connect(const SessionOptions& options) {
  if (instance_->node && !instance_->node->Options().roles.root && !options.is_service) {
    throw Error(cluster::kRefused, "this server takes no clients, since it lacks the role root; connect to a root");
  }
  return MakeSession(*instance_, options);
}

const std::filesystem::path& Database::SpillDirectory() const { return instance_->spill_directory; }

StatementCounts Database::Counts() const {
  const Traffic& traffic = *instance_->traffic;
  const Gate::Counts admission = traffic.admission.Count();
  return {.running = admission.inside,
          .queued = admission.waiting,
          .cached_plans = instance_->plans->Size(),
          .plan_misses = instance_->plans->Count(PlanCache::Event::kMiss),
          .served_reads = instance_->plans->Count(PlanCache::Event::kHit),
          .served_inserts = traffic.served_inserts,
          .general = traffic.general,
          .queue_waits = admission.waits,
          .queue_wait_microseconds = admission.wait_microseconds,
          .refusals = admission.refusals,
          .retries = traffic.retries,
          .timeouts = traffic.timeouts};
}

table::Tables& Database::Tables() const { return *instance_->tables; }

cluster::Node* Database::Node() const { return instance_->node.get(); }

}  // namespace fulmar::sql
