#include "cluster/garbage_collector.h"

#include <algorithm>
#include <span>

#include "base/log.h"
#include "base/pause.h"
#include "catalog/tablet_name.h"
#include "cluster/journal.h"

// All of it rests on one commit, the floor: every member has applied it, holds no tablet that it had replaced, and can
// commit no file that is named after an earlier one. A server that has lost its row can commit nothing that it began.
namespace fulmar::cluster {
namespace {

constexpr std::chrono::seconds kShortestInterval{1};
// Finding orphans lists all tablets.
constexpr unsigned kRoundsForOrphans = 8;
constexpr size_t kNamesAtOnce = 1000;
// For `system.commits`, and to tell what a deposed primary has written.
constexpr uint64_t kKeptCommits = 10'000;

constexpr const char* kReadFloor = R"(
  SELECT last_commit, position, log_start FROM fulmar.journal
  WHERE record_file IS NULL AND last_commit <= (SELECT min(oldest_commit) FROM fulmar.nodes)
    AND appended <= clock_timestamp() - $1 * interval '1 s'
  ORDER BY last_commit DESC LIMIT 1)";

// A table that was set aside shares files with the replica that took its place.
constexpr const char* kForgetReplaced = R"(
  WITH gone AS (DELETE FROM fulmar.tablets WHERE removed_by <= $1 RETURNING file)
  SELECT DISTINCT file FROM gone WHERE file IS NOT NULL AND NOT EXISTS
    (SELECT FROM fulmar.tablets kept WHERE kept.file = gone.file AND coalesce(removed_by > $1, true)))";

constexpr const char* kForgetCommits = R"(
  WITH bound AS (SELECT least($1, last_commit - $2) AS number FROM fulmar.head),
       changes AS (DELETE FROM fulmar.changes WHERE commit_number < (SELECT number FROM bound))
  DELETE FROM fulmar.journal WHERE record_file IS NULL AND last_commit < (SELECT number FROM bound))";

}  // namespace

GarbageCollector::GarbageCollector(PostgresPool& pool, const Membership& membership, store::Store& storage,
                                   const NodeOptions& options)
    : pool_(pool),
      membership_(membership),
      storage_(storage),
      options_(options),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void GarbageCollector::Run(const std::stop_token& stop) {
  for (unsigned round = 0; Pause(std::max(options_.history / 2, kShortestInterval), stop); ++round) {
    try {
      if (membership_.TryToLease("garbage")) Collect(/*also_orphans=*/round % kRoundsForOrphans == 0);
    } catch (const std::exception& error) {
      Log(LogLevel::kWarning, "unused files stay for now: {}", error.what());
    }
  }
}

void GarbageCollector::Collect(bool also_orphans) {
  pool_.Run("DELETE FROM fulmar.marks WHERE expires > 0 AND expires < extract(epoch FROM now())::bigint");
  const PostgresRows found = pool_.Run(kReadFloor, {options_.history.count()});
  if (found.Count() == 0) return;
  const catalog::CommitNumber floor = found.Number(0, 0);
  RemoveReplacedTablets(floor);
  if (also_orphans) RemoveOrphans(floor);
  RemoveRecords(found.Number(0, 1), found.Number(0, 2));
  pool_.Run(kForgetCommits, {floor, kKeptCommits});
}

void GarbageCollector::RemoveReplacedTablets(catalog::CommitNumber floor) {
  const PostgresRows files = pool_.Run(kForgetReplaced, {floor});
  for (size_t row = 0; row < files.Count(); ++row) storage_.Remove(files.Bytes(row, 0));
}

void GarbageCollector::RemoveOrphans(catalog::CommitNumber floor) {
  std::vector<std::string> names = storage_.List(catalog::kTabletFolder);
  std::erase_if(names, [&](const std::string& name) {
    return catalog::CommitSeenBy(name).value_or(floor) >= floor || name.find('\n') != std::string::npos;
  });
  for (size_t done = 0; done < names.size(); done += kNamesAtOnce) {
    const std::span page = std::span(names).subspan(done, std::min(kNamesAtOnce, names.size() - done));
    const PostgresRows orphans = pool_.Run(
        R"(SELECT name FROM string_to_table($1, E'\n') name WHERE NOT EXISTS (SELECT FROM fulmar.tablets WHERE file = name))",
        {fmt::to_string(fmt::join(page, "\n"))});
    for (size_t row = 0; row < orphans.Count(); ++row) storage_.Remove(orphans.Bytes(row, 0));
  }
}

// The listing also has the files of writers that lost their lease.
void GarbageCollector::RemoveRecords(JournalPosition before, catalog::LogSequence log_start) {
  pool_.Run("DELETE FROM fulmar.journal WHERE record_file IS NOT NULL AND last_record < $1 AND position < $2",
            {log_start, before});
  for (const std::string& name : storage_.List(kLogFolder)) {
    if (SequenceOfFile(name).value_or(log_start) < log_start) storage_.Remove(name);
  }
}

}  // namespace fulmar::cluster
