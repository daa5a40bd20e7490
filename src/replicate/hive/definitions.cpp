#include "replicate/hive/definitions.h"

#include <array>

namespace fulmar::replicate::hive {
namespace {

constexpr const char* kSource = "fulmar.source";
constexpr const char* kSourceLocation = "fulmar.source.location";
constexpr const char* kSourceIdentity = "fulmar.source.identity";

// Times, privileges, the catalog, column statistics, and what is said of ids, transactions and clients.
constexpr auto kLocalOfDatabase = std::to_array<Value::FieldId>({5, 8, 9});
constexpr auto kLocalOfTable = std::to_array<Value::FieldId>({4, 5, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28});
constexpr auto kLocalOfPartition = std::to_array<Value::FieldId>({4, 5, 8, 9, 10, 11, 12, 13});
// Fields that a metastore fills in if it knows them.
constexpr Value::FieldId kDatabaseOwner = 6;
constexpr Value::FieldId kDatabaseOwnerType = 7;
constexpr Value::FieldId kDatabaseType = 11;
constexpr Value::FieldId kTableOwnerType = 18;
constexpr Value::FieldId kSkewedLocations = 3;

std::string Parameter(const TextMap& parameters, std::string_view name) {
  const auto found = parameters.find(name);
  return found == parameters.end() ? "" : found->second;
}

void Erase(Value& value, std::span<const Value::FieldId> fields) {
  for (const Value::FieldId field : fields) value.Erase(field);
}

void SetParameters(Value& value, Value::FieldId field, TextMap parameters, const TextMap& marks) {
  // Column statistics are not carried, so the target must not claim to have them.
  parameters.erase("COLUMN_STATS_ACCURATE");
  for (const auto& [name, text] : marks) text.empty() ? void(parameters.erase(name)) : void(parameters[name] = text);
  value.Set(field, Value::StringMap(parameters));
}

void Relocate(Value* storage, const std::string& location) {
  if (storage == nullptr || location.empty()) return;
  const std::string old_location = Storage{*storage}.Location();
  storage->Set(Storage::kLocation, Value::String(location));
  // Spark reads this one.
  if (TextMap parameters = Storage{*storage}.SerdeParameters(); parameters.contains("path")) {
    parameters["path"] = location;
    storage->Find(Storage::kSerde)->Set(Storage::kSerdeParameters, Value::StringMap(parameters));
  }
  Value* skew = storage->Find(Storage::kSkew);
  Value* folders = skew != nullptr ? skew->Find(kSkewedLocations) : nullptr;
  for (Value& item : folders != nullptr ? folders->Items() : std::span<Value>()) {
    if (item.Text().starts_with(old_location)) item = Value::String(location + item.Text().substr(old_location.size()));
  }
}

template <typename Object>
void KeepComparable(Object& object, std::span<const Value::FieldId> local_fields) {
  Erase(object.value, local_fields);
  TextMap parameters = object.Parameters();
  for (const char* name : {"transient_lastDdlTime", "numFiles", "numFilesErasureCoded", "totalSize"})
    parameters.erase(name);
  SetParameters(object.value, Object::kParameters, std::move(parameters), {});
  if constexpr (requires { Object::kStorage; }) {
    if (Value* storage = object.value.Find(Object::kStorage)) storage->Erase(Storage::kLocation);
  }
}

}  // namespace

Database Definitions::ReplicaOf(Database database, const std::string& location,
                                const std::string& managed_location) const {
  Value& value = database.value;
  SetParameters(value, Database::kParameters, database.Parameters(),
                {{kSource, source_id_}, {kSourceLocation, value[Database::kLocation].Text()}});
  Erase(value, kLocalOfDatabase);
  value.Set(Database::kLocation, location.empty() ? Value() : Value::String(location));
  value.Set(Database::kManagedLocation, managed_location.empty() ? Value() : Value::String(managed_location));
  return database;
}

Table Definitions::ReplicaOf(Table table, const std::string& location) const {
  TextMap marks{{kSource, MarkOf(table.Name())},
                {kSourceLocation, table.Stored().Location()},
                {kSourceIdentity, table.Identity()}};
  if (!table.IsView()) {
    marks.insert({{"EXTERNAL", "TRUE"}, {"TRANSLATED_TO_EXTERNAL", ""}});
    // After a failover, dropping it deletes its files, as it did at the source.
    if (table.OwnsFiles()) marks.emplace("external.table.purge", "TRUE");
    table.value.Set(Table::kType, Value::String("EXTERNAL_TABLE"));
  }
  SetParameters(table.value, Table::kParameters, table.Parameters(), marks);
  Erase(table.value, kLocalOfTable);
  Relocate(table.value.Find(Table::kStorage), location);
  return table;
}

Partition Definitions::ReplicaOf(Partition partition, const std::string& location) const {
  SetParameters(partition.value, Partition::kParameters, partition.Parameters(),
                {{kSource, source_id_}, {kSourceLocation, partition.Stored().Location()}});
  Erase(partition.value, kLocalOfPartition);
  Relocate(partition.value.Find(Partition::kStorage), location);
  return partition;
}

Table Definitions::Renamed(Table replica, const TableName& name) const {
  SetParameters(replica.value, Table::kParameters, replica.Parameters(), {{kSource, MarkOf(name)}});
  Erase(replica.value, kLocalOfTable);
  replica.value.Set(Table::kDatabase, Value::String(name.database));
  replica.value.Set(Table::kName, Value::String(name.table));
  return replica;
}

bool Definitions::IsOurs(const Database& database) const {
  return Parameter(database.Parameters(), kSource) == source_id_;
}

bool Definitions::IsOurs(const Table& table) const {
  return Parameter(table.Parameters(), kSource) == MarkOf(table.Name());
}

bool Definitions::IsOurs(const Partition& partition) const {
  return Parameter(partition.Parameters(), kSource) == source_id_;
}

std::string SourceLocation(const TextMap& parameters) { return Parameter(parameters, kSourceLocation); }

bool ComesFrom(const Table& replica, const Table& source) {
  return Parameter(replica.Parameters(), kSourceIdentity) == source.Identity() &&
         replica.PartitionKeys() == source.PartitionKeys() && replica.IsView() == source.IsView();
}

bool AreAlike(Database left, Database right) {
  const bool have_owners = left.value[kDatabaseOwner].IsSet() && right.value[kDatabaseOwner].IsSet();
  for (Database* database : {&left, &right}) {
    if (!have_owners) database->value.Erase(kDatabaseOwner);
    KeepComparable(*database, kLocalOfDatabase);
    Erase(database->value, std::to_array<Value::FieldId>(
                               {Database::kLocation, Database::kManagedLocation, kDatabaseOwnerType, kDatabaseType}));
  }
  return left.value.IsLike(right.value);
}

bool AreAlike(Table left, Table right) {
  for (Table* table : {&left, &right}) {
    KeepComparable(*table, kLocalOfTable);
    table->value.Erase(kTableOwnerType);
  }
  return left.value.IsLike(right.value);
}

bool AreAlike(Partition left, Partition right) {
  for (Partition* partition : {&left, &right}) KeepComparable(*partition, kLocalOfPartition);
  return left.value.IsLike(right.value);
}

}  // namespace fulmar::replicate::hive
