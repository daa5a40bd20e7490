#include "replicate/hive/folder_copies.h"
#include "replicate/hive/hive_target.h"
#include "replicate/hive/sweep.h"

namespace fulmar::replicate::hive {
namespace {

// One run of a batch of partitions' jobs, for a table that the target has from the source.
class PartitionSync {
 public:
  PartitionSync(Sides& sides, Work& work, const Table& table, std::span<const std::optional<Partition>> partitions)
      : sides_(sides),
        work_(work),
        jobs_(work.Jobs()),
        table_(table),
        partitions_(partitions),
        definitions_(sides.MakeDefinitions()),
        claims_(sides.folders, sides.source->Id()),
        copies_(sides.folders, claims_, work) {}

  void Run() {
    std::vector<std::string> names;
    for (const Job& job : jobs_) names.push_back(job.part);
    existing_ = sides_.target.FindPartitions(table_, names);
    // One claim serves all that are in the table's folder.
    if (!table_.IsView()) claims_.TakeIfVacant(sides_.folders.locations.Map(table_.Stored().Location()));
    for (size_t job = 0; job < jobs_.size(); ++job) Plan(job);
    copies_.Run([&](const std::map<size_t, std::string>& locations) { Write(locations); },
                [&](const std::map<size_t, std::string>& locations) {
                  ready_.insert(locations.begin(), locations.end());
                  Write(ready_);
                });
    Drop();
    for (const auto& [job, location] : ready_) RunSweep(job);
  }

 private:
  void Plan(size_t job) {
    const std::optional<Partition>& partition = partitions_[job];
    if (partition && !existing_[job] && jobs_[job].detail.starts_with(kRenamedFrom)) Rename(job, *partition);
    const std::optional<Partition>& existing = existing_[job];
    const bool is_ours = existing && definitions_.IsOurs(*existing);
    if (existing && !is_ours && !sides_.options.may_overwrite) {
      if (partition) work_.Fail(job, NotOurs(fmt::format("a partition {} of {}", jobs_[job].part, jobs_[job].table)));
      return;
    }
    const std::string location = partition ? partition->Stored().Location() : "";
    if (const std::string left = is_ours ? SourceLocation(existing->Parameters()) : "";
        !left.empty() && left != location) {
      Sweep sweep = Sweep::Of(jobs_[job]);
      if (sweep.Include({.folders = {left}, .is_purged = !partition && table_.OwnsFiles()})) {
        return work_.Add({Following(jobs_[job], jobs_[job].table, jobs_[job].part, sweep.ToDetail())});
      }
    }
    if (!partition) {
      dropped_.push_back(job);
    } else if (location.empty()) {
      ready_.emplace(job, "");
    } else {
      copies_.Add(job, location, is_ours ? existing->Stored().Location() : "");
    }
  }

  // So that no reader finds the rows under both names, or under neither.
  void Rename(size_t job, const Partition& partition) {
    const std::vector old_name{jobs_[job].detail.substr(kRenamedFrom.size())};
    const std::optional<Partition> old = sides_.target.FindPartitions(table_, old_name).front();
    if (!old || !definitions_.IsOurs(*old) || sides_.source->FindPartitions(table_, old_name).front()) return;
    Partition renamed = *old;
    renamed.value.Set(Partition::kValues, partition.value[Partition::kValues]);
    sides_.target.RenamePartition(table_.Name(), *old, renamed);
    existing_[job] = std::move(renamed);
  }

  void Write(const std::map<size_t, std::string>& locations) {
    std::vector<Partition> added;
    std::vector<Partition> altered;
    for (const auto& [job, location] : locations) {
      Partition wanted = definitions_.ReplicaOf(partitions_[job].value(), location);
      if (const std::optional<Partition>& existing = existing_[job]; !existing) {
        added.push_back(std::move(wanted));
      } else if ((!location.empty() && copies_.HasChanged(job)) || !AreAlike(wanted, *existing)) {
        altered.push_back(std::move(wanted));
      }
    }
    sides_.target.AlterPartitions(table_.Name(), std::move(altered));
    sides_.target.AddPartitions(std::move(added));
  }

  void Drop() {
    std::vector<std::string> names;
    for (const size_t job : dropped_) {
      if (existing_[job]) names.push_back(jobs_[job].part);
    }
    sides_.target.DropPartitions(table_.Name(), names);
    for (const size_t job : dropped_) RunSweep(job);
  }

  void RunSweep(size_t job) {
    if (!Sweep::Of(jobs_[job]).Run(sides_.folders, claims_, jobs_[job])) work_.Postpone(job);
  }

  Sides& sides_;
  Work& work_;
  const std::span<const Job> jobs_;
  const Table& table_;
  const std::span<const std::optional<Partition>> partitions_;
  const Definitions definitions_;
  Claims claims_;
  FolderCopies copies_;
  std::vector<std::optional<Partition>> existing_;
  std::vector<size_t> dropped_;
  // The jobs whose files are in place, and their locations.
  std::map<size_t, std::string> ready_;
};

}  // namespace

void SyncPartitions(Sides& sides, Work& work, const Table& table,
                    std::span<const std::optional<Partition>> partitions) {
  const std::optional<Table> replica = sides.target.FindTable(table.Name());
  if (replica && sides.MakeDefinitions().IsOurs(*replica) && ComesFrom(*replica, table)) {
    return PartitionSync(sides, work, table, partitions).Run();
  }
  // The table comes first, and then asks for all its partitions.
  const Job& job = work.Jobs().front();
  work.Add({Following(job, job.table, "", kWithPartitions)});
}

}  // namespace fulmar::replicate::hive
