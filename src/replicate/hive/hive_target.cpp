#include "replicate/hive/hive_target.h"

namespace fulmar::replicate::hive {
namespace {

class HiveTarget final : public Target {
 public:
  HiveTarget(const RouteOptions& options, std::shared_ptr<Metastore> source) : sides_(options, std::move(source)) {}

  std::vector<std::string> Names() override {
    if (sides_.source->Id() == sides_.target.Id()) {
      throw Error(sqlstate::kBadParameter, "{} and {} are one metastore", sides_.options.source, sides_.options.target);
    }
    return sides_.target.Names();
  }

  // A database that the target had already is only a place for tables, and stays as it is.
  void SyncDatabase(Work& work, const std::optional<Database>& database) override {
    const std::string& name = work.Jobs().front().table;
    const std::optional<Database> existing = sides_.target.FindDatabase(name);
    if (!existing) {
      if (database) sides_.ProvideDatabase(name);
    } else if (!sides_.MakeDefinitions().IsOurs(*existing)) {
      return;
    } else if (database) {
      if (const Database wanted = sides_.ReplicaOf(*database); !AreAlike(wanted, *existing))
        sides_.target.AlterDatabase(wanted);
    } else if (sides_.target.TableNames(name).empty()) {
      // Otherwise the drop of its last table asks again.
      sides_.target.DropDatabase(name);
    }
  }

  void SyncTable(Work& work, const std::optional<Table>& table) override { hive::SyncTable(sides_, work, table); }

  void SyncPartitions(Work& work, const Table& table, std::span<const std::optional<Partition>> partitions) override {
    hive::SyncPartitions(sides_, work, table, partitions);
  }

  void Verify(const TableName& name, const Report& report) override { hive::Verify(sides_, name, report); }

 private:
  Sides sides_;
};

}  // namespace

std::string Sides::Relocated(const std::string& location) const {
  return location.empty() ? "" : ToLocation(folders.locations.Map(location).target);
}

bool Sides::IsInPlace(const Storage& replica, const std::string& location) const {
  if (location.empty() || replica.Location().empty()) return location == replica.Location();
  return folders.locations.AreSame(store::ParseUrl(replica.Location()), folders.locations.Map(location).target);
}

Database Sides::ReplicaOf(const Database& database) const {
  return MakeDefinitions().ReplicaOf(database, Relocated(database.value[Database::kLocation].Text()),
                                     Relocated(database.value[Database::kManagedLocation].Text()));
}

void Sides::ProvideDatabase(const std::string& name) {
  if (target.FindDatabase(name)) return;
  // The jobs of its other tables are here too.
  const std::scoped_lock lock(creating_database);
  if (target.FindDatabase(name)) return;
  const std::optional<Database> database = source->FindDatabase(name);
  if (!database) throw Error(sqlstate::kUndefinedSchema, "the source no longer has the database {}", name);
  target.CreateDatabase(ReplicaOf(*database));
}

Error NotOurs(const std::string& what) {
  return {sqlstate::kDuplicateObject,
          "the target has {}, which was not replicated from this source; --overwrite replaces it", what};
}

}  // namespace fulmar::replicate::hive

namespace fulmar::replicate {

// NOLINTNEXTLINE(performance-unnecessary-value-param): all routes are made alike.
std::unique_ptr<Route> MakeHiveToHiveRoute(RouteOptions options) {
  const auto source = std::make_shared<hive::Metastore>(options.source, options.stop);
  return hive::MakeRoute(options, source, std::make_unique<hive::HiveTarget>(options, source));
}

}  // namespace fulmar::replicate
