#include "base/in_parallel.h"
#include "replicate/hive/hive_target.h"
#include "replicate/hive/survey.h"

namespace fulmar::replicate::hive {
namespace {

class Verifier {
 public:
  Verifier(Sides& sides, const Target::Report& report)
      : sides_(sides), definitions_(sides.MakeDefinitions()), report_(report) {}

  void OfDatabase(const std::string& name) {
    const std::optional<Database> database = sides_.source->FindDatabase(name);
    const std::optional<Database> replica = sides_.target.FindDatabase(name);
    if (!replica) {
      if (database) report_("is missing from the target");
    } else if (definitions_.IsOurs(*replica)) {
      if (!database) report_("is only at the target");
      if (database && !AreAlike(sides_.ReplicaOf(*database), *replica)) report_("has another definition");
    }
  }

  void OfTable(const TableName& name) {
    const std::optional<Table> table = sides_.source->FindTable(name);
    const std::optional<Table> replica = sides_.target.FindTable(name);
    // The target may have tables of its own.
    if (!table && replica && !definitions_.IsOurs(*replica)) return;
    if (!Compare("", table, replica) || !table || !replica) return;
    if (table->IsPartitioned()) {
      if (replica->PartitionKeys() == table->PartitionKeys()) OfPartitions(*table);
    } else if (!table->IsView()) {
      OfFiles("", table->Stored(), replica->Stored());
    }
  }

 private:
  void OfPartitions(const Table& table) {
    const std::vector<std::string> all =
        Union(sides_.source->PartitionNames(table.Name()), sides_.target.PartitionNames(table.Name()));
    ForEachPage(all, [&](std::span<const std::string> names) {
      const std::vector<std::optional<Partition>> partitions = sides_.source->FindPartitions(table, names);
      const std::vector<std::optional<Partition>> replicas = sides_.target.FindPartitions(table, names);
      InParallel(names.size(), [&](size_t index) {
        const std::optional<Partition>& partition = partitions[index];
        const std::optional<Partition>& replica = replicas[index];
        if (Compare(names[index] + " ", partition, replica) && partition && replica) {
          OfFiles(names[index] + "/", partition->Stored(), replica->Stored());
        }
      });
    });
  }

  // Returns whether their contents are worth comparing.
  template <typename Object>
  bool Compare(const std::string& label, const std::optional<Object>& object, const std::optional<Object>& replica) {
    if (!object || !replica) {
      if (object || replica) report_(label + (object ? "is missing from the target" : "is only at the target"));
      return false;
    }
    if (!definitions_.IsOurs(*replica)) {
      report_(label + "is at the target, but was not replicated from this source");
      return false;
    }
    const std::string& location = object->Stored().Location();
    if (!sides_.IsInPlace(replica->Stored(), location)) {
      report_(fmt::format("{}is at {}, not {}", label, replica->Stored().Location(), sides_.Relocated(location)));
    } else if (!AreAlike(definitions_.ReplicaOf(*object, sides_.Relocated(location)), *replica)) {
      report_(label + "has another definition");
    }
    return true;
  }

  void OfFiles(const std::string& label, const Storage& stored, const Storage& replica) {
    if (stored.Location().empty() || !sides_.IsInPlace(replica, stored.Location())) return;
    const Folders& folders = sides_.folders;
    const Survey survey = folders.Compare(folders.locations.Map(stored.Location()), copy::Comparison::kSizeAndChecksum);
    const auto say = [&](const std::vector<std::string>& paths, std::string_view what) {
      for (const std::string& path : paths)
        report_(fmt::format("{}{} {}", label, path.substr(path.empty() ? 0 : 1), what));
    };
    say(survey.missing, "is missing from the target");
    say(survey.changed, "has other bytes");
    say(survey.extra, "is only at the target");
  }

  Sides& sides_;
  const Definitions definitions_;
  const Target::Report& report_;
};

}  // namespace

void Verify(Sides& sides, const TableName& name, const Target::Report& report) {
  Verifier verifier(sides, report);
  name.table.empty() ? verifier.OfDatabase(name.database) : verifier.OfTable(name);
}

}  // namespace fulmar::replicate::hive
