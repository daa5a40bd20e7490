#include "replicate/hive/folder_copies.h"
#include "replicate/hive/hive_target.h"
#include "replicate/hive/sweep.h"

namespace fulmar::replicate::hive {
namespace {

// How Job::detail starts if the target's metastore can't alter the table into what the source has.
constexpr std::string_view kRecreate = "recreate\n";

// One run of a table's own job. Any detail has it compare the partitions too.
class TableSync {
 public:
  TableSync(Sides& sides, Work& work, const std::optional<Table>& table)
      : sides_(sides),
        work_(work),
        job_(work.Jobs().front()),
        name_(TableName::Parse(job_.table)),
        table_(table),
        definitions_(sides.MakeDefinitions()),
        claims_(sides.folders, sides.source->Id()),
        existing_(sides.target.FindTable(name_)),
        sweep_(Sweep::Of(job_)) {}

  void Run() {
    if (table_ && !existing_ && !job_.old_table.empty()) Rename(*table_);
    is_ours_ = existing_ && definitions_.IsOurs(*existing_);
    if (existing_ && !is_ours_) {
      if (!table_) return;
      if (!sides_.options.may_overwrite) throw NotOurs("a table " + job_.table);
    }
    const bool drops = existing_ && MustDrop(*existing_);
    // What must outlast a kill is first logged, as another job.
    if (is_ours_ && sweep_.Include(LeftBehind(*existing_, drops))) return Continue(sweep_.ToDetail());
    if (table_ && table_->IsPartitioned() && job_.detail.empty() && (drops || !is_ours_))
      return Continue(kWithPartitions);

    if (drops) sides_.target.DropTable(name_);
    if (drops) existing_.reset();
    if (table_ && !Copy(*table_)) return;
    if (!sweep_.Run(sides_.folders, claims_, job_)) work_.Postpone(0);
    if (!table_ && !sides_.source->FindDatabase(name_.database)) work_.Add({Following(job_, name_.database, "", "")});
  }

 private:
  void Continue(std::string_view detail) {
    const std::string_view start = job_.detail.starts_with(kRecreate) ? kRecreate : "";
    work_.Add({Following(job_, job_.table, "", fmt::format("{}{}", start, detail))});
  }

  // The files stay where readers find them, until each partition's job has them at their new place.
  void Rename(const Table& table) {
    const TableName old_name = TableName::Parse(job_.old_table);
    const std::optional<Table> old = sides_.target.FindTable(old_name);
    if (!old || !definitions_.IsOurs(*old) || !ComesFrom(*old, table)) return;
    sides_.ProvideDatabase(name_.database);
    existing_ = definitions_.Renamed(*old, name_);
    sides_.target.AlterTable(old_name, *existing_);
  }

  bool MustDrop(const Table& existing) const {
    if (!table_ || job_.detail.starts_with(kRecreate)) return true;
    if (is_ours_) return !ComesFrom(existing, *table_);
    return existing.PartitionKeys() != table_->PartitionKeys() || existing.IsView() != table_->IsView() ||
           existing.WhyUnsupported();
  }

  Sweep LeftBehind(const Table& replica, bool drops) {
    Sweep sweep{.is_purged = !table_ && replica.OwnsFiles()};
    const std::string location = SourceLocation(replica.Parameters());
    if (!location.empty() && (!table_ || location != table_->Stored().Location())) {
      (replica.IsPartitioned() ? sweep.parents : sweep.folders).insert(location);
    }
    if (!drops || !replica.IsPartitioned()) return sweep;
    ForEachPage(sides_.target.PartitionNames(name_), [&](std::span<const std::string> names) {
      const std::vector<std::optional<Partition>> partitions = sides_.target.FindPartitions(replica, names);
      for (size_t index = 0; index < names.size(); ++index) {
        const std::optional<Partition>& partition = partitions[index];
        if (partition && definitions_.IsOurs(*partition)) {
          sweep.folders.insert(SourceLocation(partition->Parameters()));
        } else if (partition && !sides_.options.may_overwrite) {
          throw NotOurs(fmt::format("a partition {} of {}", names[index], job_.table));
        }
      }
    });
    sweep.folders.erase("");
    return sweep;
  }

  // Returns whether the table is now as the source has it.
  bool Copy(const Table& table) {
    const std::string& location = table.Stored().Location();
    if (!table.IsPartitioned() && !table.IsView()) return CopyWithFiles(table);
    const bool has_moved = existing_ && !sides_.IsInPlace(existing_->Stored(), table.IsView() ? "" : location);
    if (!Write(table, table.IsView() ? "" : sides_.Relocated(location), has_moved)) return false;
    if (table.IsPartitioned() && !job_.detail.empty()) {
      work_.Add(PartitionJobs(job_, sides_.source->PartitionNames(name_), sides_.target.PartitionNames(name_)));
    }
    return true;
  }

  bool CopyWithFiles(const Table& table) {
    FolderCopies copies(sides_.folders, claims_, work_);
    copies.Add(0, table.Stored().Location(), existing_ && is_ours_ ? existing_->Stored().Location() : "");
    bool is_written = false;
    const auto divert = [&](const std::map<size_t, std::string>& locations) { Write(table, locations.at(0), true); };
    copies.Run(divert, [&](const std::map<size_t, std::string>& locations) {
      is_written = !locations.empty() && Write(table, locations.at(0), copies.HasChanged(0));
    });
    return is_written;
  }

  // False if it is left to another job.
  bool Write(const Table& table, const std::string& location, bool has_changed) {
    const Table wanted = definitions_.ReplicaOf(table, location);
    if (!existing_) {
      sides_.ProvideDatabase(name_.database);
      sides_.target.CreateTable(wanted);
    } else if (has_changed || !AreAlike(wanted, *existing_)) {
      try {
        sides_.target.AlterTable(name_, wanted);
      } catch (const Error& error) {
        // Changes of columns that the source allowed one by one may not be allowed as one.
        if (std::string_view(error.what()).find("types incompatible") == std::string_view::npos) throw;
        Continue(std::string(kRecreate) + sweep_.ToDetail());
        return false;
      }
    }
    return true;
  }

  Sides& sides_;
  Work& work_;
  const Job& job_;
  const TableName name_;
  const std::optional<Table>& table_;
  const Definitions definitions_;
  Claims claims_;
  std::optional<Table> existing_;
  Sweep sweep_;
  bool is_ours_ = false;
};

}  // namespace

void SyncTable(Sides& sides, Work& work, const std::optional<Table>& table) { TableSync(sides, work, table).Run(); }

}  // namespace fulmar::replicate::hive
