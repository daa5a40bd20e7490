#include "replicate/hive/metastore.h"

#include <algorithm>
#include <map>

#include "base/error.h"

namespace fulmar::replicate::hive {
namespace {

// A client that doesn't claim this is refused the very definition of such a table.
constexpr int32_t kKnowsInsertOnlyTables = 2;

// Most methods start with the names of a database and a table, and so do most requests.
Value About(const TableName& name, std::initializer_list<std::pair<Value::FieldId, Value>> rest = {}) {
  Value fields = Value::Struct(rest);
  fields.Set(1, Value::String(name.database));
  fields.Set(2, Value::String(name.table));
  return fields;
}

Value Only(Value argument) {
  Value arguments = Value::Struct({});
  arguments.Set(1, std::move(argument));
  return arguments;
}

Value ListOf(std::vector<Partition> partitions) {
  std::vector<Value> values;
  values.reserve(partitions.size());
  for (Partition& partition : partitions) values.push_back(std::move(partition.value));
  return Value::List(std::move(values));
}

// The statistics are the source's, and need no listing of the target's folders.
Value KeepingStatistics() { return Only(Value::StringMap({{"DO_NOT_UPDATE_STATS", "true"}})); }

}  // namespace

Value Metastore::Call(const std::string& method, const Value& arguments, Value::FieldId missing) {
  Value result = client_.Call(method, arguments);
  if (result.Items().empty()) return {};
  Value& outcome = result.Items().front();
  if (outcome.Id() == 0) return std::move(outcome);
  if (outcome.Id() == missing) return {};
  throw Error(sqlstate::kWrongState, "the metastore at {} refused {}: {}", client_.Address(), method,
              outcome[1].Text());
}

std::string Metastore::Id() {
  const std::scoped_lock lock(mutex_);
  try {
    if (id_.empty()) id_ = Call("get_metastore_db_uuid", Value::Struct({})).Text();
  } catch (const Error& error) {
    if (error.State() != sqlstate::kUnsupported) throw;
    id_ = client_.Address();
  }
  return id_;
}

std::vector<std::string> Metastore::Names() {
  std::vector<std::string> names;
  for (const std::string& database : Call("get_all_databases", Value::Struct({})).Texts()) {
    names.push_back(database);
    for (std::string& table : TableNames(database)) names.push_back(TableName{database, std::move(table)}.ToString());
  }
  return names;
}

std::optional<Database> Metastore::FindDatabase(const std::string& name) {
  Value database = Call("get_database", Only(Value::String(name)), 1);
  return database.IsSet() ? std::optional(Database{std::move(database)}) : std::nullopt;
}

std::vector<std::string> Metastore::TableNames(const std::string& database) {
  return Call("get_all_tables", Only(Value::String(database))).Texts();
}

std::optional<Table> Metastore::FindTable(const TableName& name) {
  const Value capabilities = Only(Value::List({Value::Int32(kKnowsInsertOnlyTables)}));
  const Value result = Call("get_table_req", Only(About(name, {{3, capabilities}})), 2);
  return result.IsSet() ? std::optional(Table{result[1]}) : std::nullopt;
}

std::vector<std::string> Metastore::PartitionNames(const TableName& table) {
  return Call("get_partition_names", About(table, {{3, Value::Int16(-1)}})).Texts();
}

std::vector<std::optional<Partition>> Metastore::FindPartitions(const Table& table,
                                                                std::span<const std::string> names) {
  std::vector<std::optional<Partition>> partitions(names.size());
  if (names.empty()) return partitions;
  std::multimap<std::string_view, size_t> places;
  for (size_t place = 0; place < names.size(); ++place) places.emplace(names[place], place);
  const std::vector<Column> keys = table.PartitionKeys();
  const Value found = Call("get_partitions_by_names", About(table.Name(), {{3, Value::Strings(names)}}));
  for (const Value& value : found.Items()) {
    const std::string name = PartitionName(keys, value[Partition::kValues].Texts());
    const auto [first, last] = places.equal_range(name);
    // Passing over it would have the partition taken for dropped.
    if (first == last) {
      throw Error(sqlstate::kWrongState, "the metastore at {} has another name for the partition {}", client_.Address(),
                  name);
    }
    for (auto place = first; place != last; ++place) partitions[place->second] = Partition{value};
  }
  return partitions;
}

int64_t Metastore::LastEventId() {
  try {
    return Call("get_current_notificationEventId", Value::Struct({}))[1].Number();
  } catch (const Error& error) {
    if (error.State() != sqlstate::kWrongState) throw;
    // Its refusal gives no reason.
    throw Error(sqlstate::kPermissionDenied,
                "the metastore at {} does not show its notification log; is this host among its "
                "hadoop.proxyuser.USER.hosts, for HADOOP_USER_NAME or the current user? ({})",
                client_.Address(), error.what());
  }
}

std::vector<Event> Metastore::EventsAfter(int64_t id, int32_t most) {
  const Value answer =
      Call("get_next_notification", Only(Value::Struct({{1, Value::Int64(id)}, {2, Value::Int32(most)}})));
  std::vector<Event> events;
  for (const Value& event : answer[1].Items()) {
    events.push_back({.id = event[1].Number(),
                      .seconds = event[2].Number(),
                      .type = event[3].Text(),
                      .name = {event[4].Text(), event[5].Text()},
                      .message = event[6].Text(),
                      .format = event[7].Text()});
  }
  return events;
}

void Metastore::CreateDatabase(const Database& database) { Call("create_database", Only(database.value)); }

void Metastore::AlterDatabase(const Database& database) {
  Call("alter_database", Value::Struct({{1, database.value[Database::kName]}, {2, database.value}}));
}

void Metastore::DropDatabase(const std::string& name) {
  Call("drop_database", Value::Struct({{1, Value::String(name)}, {2, Value::Bool(false)}, {3, Value::Bool(false)}}), 1);
}

void Metastore::CreateTable(const Table& table) {
  Call("create_table_with_environment_context", Value::Struct({{1, table.value}, {2, KeepingStatistics()}}));
}

void Metastore::AlterTable(const TableName& name, const Table& table) {
  Call("alter_table_with_environment_context", About(name, {{3, table.value}, {4, KeepingStatistics()}}));
}

void Metastore::DropTable(const TableName& name) { Call("drop_table", About(name, {{3, Value::Bool(false)}}), 1); }

void Metastore::AddPartitions(std::vector<Partition> partitions) {
  if (!partitions.empty()) Call("add_partitions", Only(ListOf(std::move(partitions))));
}

void Metastore::AlterPartitions(const TableName& table, std::vector<Partition> partitions) {
  if (partitions.empty()) return;
  Call("alter_partitions_with_environment_context",
       About(table, {{3, ListOf(std::move(partitions))}, {4, KeepingStatistics()}}));
}

void Metastore::DropPartitions(const TableName& table, std::span<const std::string> names) {
  if (names.empty()) return;
  const Value no = Value::Bool(false);
  // Its files stay, one that is missing is no failure, and the answer need not list them.
  Call("drop_partitions_req",
       Only(About(table, {{3, Only(Value::Strings(names))}, {4, no}, {5, Value::Bool(true)}, {8, no}})));
}

void Metastore::RenamePartition(const TableName& table, const Partition& from, const Partition& to) {
  Call("rename_partition", About(table, {{3, from.value[Partition::kValues]}, {4, to.value}}));
}

void ForEachPage(std::span<const std::string> names, const std::function<void(std::span<const std::string>)>& visit) {
  for (size_t first = 0; first < names.size(); first += Metastore::kPartitionsAtOnce) {
    visit(names.subspan(first, std::min(Metastore::kPartitionsAtOnce, names.size() - first)));
  }
}

std::vector<std::string> Union(std::vector<std::string> names, const std::vector<std::string>& more) {
  names.insert(names.end(), more.begin(), more.end());
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

}  // namespace fulmar::replicate::hive
