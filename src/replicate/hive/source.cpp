// The part of a route that is the same for every target of a Hive source.

#include <algorithm>
#include <charconv>
#include <chrono>

#include "base/in_parallel.h"
#include "base/log.h"
#include "base/pause.h"
#include "replicate/hive/events.h"
#include "replicate/hive/target.h"

namespace fulmar::replicate::hive {
namespace {

constexpr int32_t kEventsAtOnce = 500;
constexpr auto kIdlePause = std::chrono::milliseconds(200);
// A change that gives more jobs than this is bulk work, and gives way to small ones.
constexpr size_t kMostFreshPartitions = 1000;

class HiveRoute final : public Route {
 public:
  HiveRoute(const RouteOptions& options, std::shared_ptr<Metastore> source, std::unique_ptr<Target> target)
      : selects_(options.selects), source_(std::move(source)), target_(std::move(target)) {}

  Batching Batches() const override { return {.most_jobs = Metastore::kPartitionsAtOnce}; }

  Changes Poll(const std::string& cursor, const std::stop_token& stop) override {
    const int64_t last = source_->LastEventId();
    const std::optional<int64_t> seen = EventOf(cursor);
    // A metastore that has never logged an event may have no listener, so each start compares.
    if (!seen || (last == 0 && !has_compared_)) return Compare(last);
    if (*seen == last) {
      Pause(kIdlePause, stop);
      return {.cursor = cursor};
    }
    // The ids have no gaps, but for events that have expired. A log that is behind the cursor was restored.
    const std::vector<Event> events = source_->EventsAfter(*seen, kEventsAtOnce);
    if (events.empty() || events.back().id != *seen + std::ssize(events)) {
      Log(LogLevel::kWarning, "the source's notification log no longer goes on from event {}; comparing all tables",
          *seen);
      return Compare(last);
    }
    Changes changes{.cursor = CursorAt(events.back().id), .is_current = events.back().id >= last};
    for (const Event& event : events) {
      for (Job& job : JobsOf(event)) AddIfSelected(std::move(job), changes.jobs);
    }
    return changes;
  }

  void Run(Work& work) override {
    const Job& job = work.Jobs().front();
    const TableName name = TableName::Parse(job.table);
    // The job log may be from a run with other filters.
    if (!IsSelected(job.table)) return;
    if (name.table.empty()) return target_->SyncDatabase(work, source_->FindDatabase(name.database));
    const std::optional<Table> table = source_->FindTable(name);
    if (const auto reason = table ? table->WhyUnsupported() : std::nullopt) {
      // The reason is kept once for the table, and not for each partition.
      job.part.empty() ? work.Refuse(0, *reason) : work.Add({Following(job, job.table, "", kWithPartitions)});
    } else if (job.part.empty()) {
      target_->SyncTable(work, table);
    } else if (table && table->IsPartitioned()) {
      // Otherwise the table's own job is still to come.
      RunPartitions(work, *table);
    }
    AddJobsOfOldNames(work);
  }

  void Verify(const std::function<void(const Difference&)>& report, const std::stop_token& stop) override {
    const std::vector<std::string> names = SelectedNames();
    InParallel(names.size(), [&](size_t index) {
      if (stop.stop_requested()) throw Error(sqlstate::kCancelled, "the comparison was stopped");
      const TableName name = TableName::Parse(names[index]);
      const auto say = [&](std::string what) { report({names[index], std::move(what)}); };
      const std::optional<Table> table = name.table.empty() ? std::nullopt : source_->FindTable(name);
      const auto reason = table ? table->WhyUnsupported() : std::nullopt;
      reason ? say("is not replicated: " + *reason) : target_->Verify(name, say);
    });
  }

  void Publish(std::span<const TableStatus> tables) override { target_->Publish(tables); }

 private:
  std::string CursorAt(int64_t event) { return fmt::format("{} {}", source_->Id(), event); }

  // Nothing for the cursor of another metastore.
  std::optional<int64_t> EventOf(std::string_view cursor) {
    const std::string id = source_->Id() + " ";
    if (!cursor.starts_with(id)) return std::nullopt;
    int64_t event = 0;
    const auto read = std::from_chars(cursor.data() + id.size(), cursor.data() + cursor.size(), event);
    return read.ec == std::errc() ? std::optional(event) : std::nullopt;
  }

  bool IsSelected(std::string_view text) const {
    const TableName name = TableName::Parse(text);
    return selects_(name.database, name.table);
  }

  void AddIfSelected(Job job, std::vector<Job>& jobs) const {
    if (!IsSelected(job.old_table)) job.old_table.clear();
    if (!IsSelected(job.table)) job.table = std::exchange(job.old_table, "");
    if (!job.table.empty()) jobs.push_back(std::move(job));
  }

  std::vector<std::string> SelectedNames() {
    std::vector<std::string> names = Union(source_->Names(), target_->Names());
    std::erase_if(names, [&](const std::string& name) { return !IsSelected(name); });
    return names;
  }

  // `last` was read before the names, so what changes meanwhile has a later event.
  Changes Compare(int64_t last) {
    Changes changes{.cursor = CursorAt(last)};
    for (std::string& name : SelectedNames()) {
      changes.jobs.push_back({.table = std::move(name), .detail = std::string(kWithPartitions), .is_backfill = true});
    }
    if (last == 0) {
      Log(LogLevel::kWarning,
          "the source's notification log is empty; later changes are seen only if DbNotificationListener is among its "
          "hive.metastore.transactional.event.listeners");
    }
    has_compared_ = true;
    return changes;
  }

  void RunPartitions(Work& work, const Table& table) {
    std::vector<std::string> names;
    for (const Job& job : work.Jobs()) names.push_back(job.part);
    const std::vector<std::optional<Partition>> partitions = source_->FindPartitions(table, names);
    // The partitions of a table that has just been renamed were not dropped.
    if (!std::ranges::all_of(partitions, &std::optional<Partition>::has_value)) {
      const std::optional<Table> now = source_->FindTable(table.Name());
      if (!now || now->Identity() != table.Identity()) return;
    }
    target_->SyncPartitions(work, table, partitions);
  }

  // The target may not have done a rename as one, and the source may have used the old name again.
  static void AddJobsOfOldNames(Work& work) {
    std::vector<Job> jobs;
    for (const Job& job : work.Jobs()) {
      if (!job.old_table.empty()) {
        jobs.push_back(Following(job, job.old_table, "", kWithPartitions));
      } else if (job.detail.starts_with(kRenamedFrom)) {
        jobs.push_back(Following(job, job.table, job.detail.substr(kRenamedFrom.size()), ""));
      }
    }
    work.Add(std::move(jobs));
  }

  const std::function<bool(std::string_view, std::string_view)> selects_;
  const std::shared_ptr<Metastore> source_;
  const std::unique_ptr<Target> target_;
  bool has_compared_ = false;
};

}  // namespace

std::unique_ptr<Route> MakeRoute(const RouteOptions& options, std::shared_ptr<Metastore> source,
                                 std::unique_ptr<Target> target) {
  return std::make_unique<HiveRoute>(options, std::move(source), std::move(target));
}

Job Following(const Job& cause, std::string table, std::string part, std::string_view detail) {
  return {.table = std::move(table),
          .part = std::move(part),
          .detail = std::string(detail),
          .changed_microseconds = cause.changed_microseconds,
          .is_backfill = cause.is_backfill};
}

std::vector<Job> PartitionJobs(const Job& cause, std::vector<std::string> of_source,
                               const std::vector<std::string>& of_target) {
  std::vector<std::string> names = Union(std::move(of_source), of_target);
  std::vector<Job> jobs;
  for (std::string& name : names) {
    jobs.push_back(Following(cause, cause.table, std::move(name), ""));
    jobs.back().is_backfill |= names.size() > kMostFreshPartitions;
  }
  return jobs;
}

}  // namespace fulmar::replicate::hive
