#include "table/compaction.h"

#include <algorithm>

#include "catalog/stored_tablets.h"
#include "table/compaction_shape.h"
#include "table/tables.h"

namespace fulmar::table {
namespace {

using catalog::TabletPosition;

// Writers could feed a full compaction for ever, so it gets this many rounds and one more for each tablet.
constexpr size_t kSpareRounds = 16;

Partition PartitionOf(const catalog::TableSnapshot& table, TabletPosition tablet) {
  Partition partition;
  for (size_t level = 0; level < table.Definition().partition_by.size(); ++level) {
    const catalog::Zone zone = table.Stored()->PartitionZone(tablet, level);
    partition.push_back(zone.has_values ? std::optional(catalog::OwnedKey(zone.minimum)) : std::nullopt);
  }
  return partition;
}

}  // namespace

bool Compactor::Step(catalog::TableId table, const Pace& pace) {
  bool has_worked = false;
  turns_.Offer(pace, [&](const Pace& own_pace) { has_worked = Round(table, Effort::kBackground, own_pace); });
  return has_worked;
}

void Compactor::CompactFully(catalog::TableId table, const Pace& pace, const std::function<void()>& prepare) {
  turns_.Request(pace, [&] {
    prepare();
    size_t rounds = kSpareRounds;
    if (const auto snapshot = tables_.Latest()->FindTable(table)) rounds += snapshot->StoredTabletCount();
    while (rounds > 0 && Round(table, Effort::kMergeAll, pace)) --rounds;
    Round(table, Effort::kPurgeAll, pace);
  });
}

CompactionCounts Compactor::Counts(catalog::TableId table) const {
  const std::scoped_lock lock(mutex_);
  const auto found = counts_.find(table);
  return found == counts_.end() ? CompactionCounts() : found->second;
}

bool Compactor::Round(catalog::TableId table, Effort effort, const Pace& pace) {
  std::vector<Job> jobs;
  if (const auto snapshot = tables_.Latest()->FindTable(table)) jobs = Plan(*snapshot, effort, pace);
  for (const Job& job : jobs) {
    Run(table, job, pace);
    // A request for another table should not have to wait for every partition of this one.
    if (effort == Effort::kBackground && turns_.IsRequested()) break;
  }
  return !jobs.empty();
}

Compactor::Known& Compactor::Recall(const catalog::TableSnapshot& table) {
  Known& known = known_[table.Definition().id];
  if (known.definition.lock() == table.SharedDefinition()) return known;
  known = {.definition = table.SharedDefinition()};
  sweeper_.Sweep(known_, [](const auto& entry) { return entry.second.definition.expired(); });
  return known;
}

std::vector<Compactor::Job> Compactor::Plan(const catalog::TableSnapshot& table, Effort effort, const Pace& pace) {
  if (table.Definition().IsExternal() || table.Definition().lineage.is_replica) return {};
  if (table.StoredTabletCount() == 0) return {};
  Known& known = Recall(table);
  const catalog::StoredTablets& stored = *table.Stored();
  const bool is_settled = known.settled_tablets.lock() == table.Stored() && known.settled_dead_rows == table.DeadRows();
  if (is_settled && effort == Effort::kBackground) return {};

  std::erase_if(known.shapes, [&](const auto& entry) { return !stored.Find(entry.first); });
  std::map<Partition, std::vector<Candidate>> partitions;
  for (TabletPosition position = 0; position < stored.Count(); ++position) {
    const auto& tablet = stored.At(position);
    Candidate candidate{position, tablet.rows, tablet.rows - table.Dead(position).Count()};
    if (candidate.live_rows > 0) {
      if (!known.shapes.contains(tablet.id)) {
        known.shapes.emplace(tablet.id, MeasureTablet(table, position));
        pace();
      }
      candidate.shape = &known.shapes.at(tablet.id);
    }
    partitions[PartitionOf(table, position)].push_back(candidate);
  }

  const CompactionLimits limits{table.Definition().tablet_rows, tables_.CompactionBytes()};
  std::vector<Job> jobs;
  for (const auto& [partition, tablets] : partitions) {
    for (const CompactionJob& positions : PlanCompaction(tablets, limits, effort)) {
      Job& job = jobs.emplace_back();
      for (const TabletPosition position : positions) job.push_back(stored.At(position).id);
    }
  }
  if (jobs.empty() && effort == Effort::kBackground) {
    known.settled_tablets = table.Stored();
    known.settled_dead_rows = table.DeadRows();
  }
  pace();
  return jobs;
}

// Each job takes the latest snapshot, so that it leaves out the rows that have died since the plan, and so that the
// files that earlier jobs replaced can go.
void Compactor::Run(catalog::TableId table, const Job& job, const Pace& pace) {
  const auto snapshot = tables_.Latest()->FindTable(table);
  if (!snapshot) return;
  CompactionJob positions;
  uint64_t rows = 0;
  for (const catalog::TabletId id : job) {
    const std::optional<TabletPosition> position = snapshot->Stored()->Find(id);
    if (!position) return;
    positions.push_back(*position);
    rows += snapshot->TabletRows(*position) - snapshot->Dead(*position).Count();
  }
  tables_.Compact(*snapshot, positions, pace);
  const std::scoped_lock lock(mutex_);
  CompactionCounts& counts = counts_[table];
  ++counts.rewrites;
  counts.rows_rewritten += rows;
}

}  // namespace fulmar::table
