#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "replicate/hive/objects.h"
#include "replicate/hive/thrift_client.h"

namespace fulmar::replicate::hive {

// An entry of the notification log.
struct Event {
  int64_t id = 0;
  int64_t seconds = 0;  // Since 1970.
  std::string type;
  TableName name;
  std::string message;
  std::string format;
};

// A Hive Metastore's default catalog, through calls that Hive 2.3 to 4 all have. Thread-safe.
//
// Failures are those of ThriftClient, and sqlstate::kWrongState for a call that the metastore refuses. Nothing here
// has the metastore move or delete files, as long as the tables are external.
class Metastore {
 public:
  // How many partitions to ask for, or to write, with one call.
  static constexpr size_t kPartitionsAtOnce = 250;

  // `address` is "HOST:PORT". Sends no request.
  Metastore(std::string address, std::stop_token stop) : client_(std::move(address), std::move(stop)) {}

  // Names the metastore's database, so it is the same at each of its addresses. Hive 2 has only its address.
  std::string Id();

  // Of all databases and tables, in the form of Job::table.
  std::vector<std::string> Names();
  // What does not exist is nothing, and holds nothing.
  std::optional<Database> FindDatabase(const std::string& name);
  std::vector<std::string> TableNames(const std::string& database);
  std::optional<Table> FindTable(const TableName& name);
  std::vector<std::string> PartitionNames(const TableName& table);
  // One for each name.
  std::vector<std::optional<Partition>> FindPartitions(const Table& table, std::span<const std::string> names);

  int64_t LastEventId();
  std::vector<Event> EventsAfter(int64_t id, int32_t most);

  void CreateDatabase(const Database& database);
  void AlterDatabase(const Database& database);
  // Refused if it holds a table.
  void DropDatabase(const std::string& name);
  void CreateTable(const Table& table);
  // It takes the name that `table` has.
  void AlterTable(const TableName& name, const Table& table);
  void DropTable(const TableName& name);
  // Each of these is one transaction, and no call if there is nothing to do.
  void AddPartitions(std::vector<Partition> partitions);
  void AlterPartitions(const TableName& table, std::vector<Partition> partitions);
  void DropPartitions(const TableName& table, std::span<const std::string> names);
  void RenamePartition(const TableName& table, const Partition& from, const Partition& to);

 private:
  // What the method returned. Unset if it threw the exception of number `missing`, as a NoSuchObjectException.
  Value Call(const std::string& method, const Value& arguments, Value::FieldId missing = 0);

  ThriftClient client_;
  std::mutex mutex_;
  std::string id_;
};

// Calls `visit` with as many of the names of partitions at a time as one call should take.
void ForEachPage(std::span<const std::string> names, const std::function<void(std::span<const std::string>)>& visit);
// The names that either has, in order.
std::vector<std::string> Union(std::vector<std::string> names, const std::vector<std::string>& more);

}  // namespace fulmar::replicate::hive
