#include "table/table_task.h"

#include <algorithm>
#include <ctime>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/priority.h"
#include "table/tables.h"

namespace fulmar::table {
namespace {

using namespace std::chrono_literals;

constexpr int kRestPerWork = 2;
constexpr auto kShortestWork = 2ms;
constexpr auto kLongestRest = 1s;
constexpr auto kLongestPause = 1min;

// Time that the thread spent waiting for a core or a disk is rest already.
std::chrono::nanoseconds ThreadTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

TableTask::TableTask(std::string name, const Tables& tables, std::chrono::milliseconds interval, Step step,
                     StartRound start_round, std::chrono::milliseconds brisk_interval)
    : name_(std::move(name)),
      tables_(tables),
      interval_(interval),
      brisk_interval_(brisk_interval),
      step_(std::move(step)),
      start_round_(std::move(start_round)),
      thread_([this] { Run(); }) {}

TableTask::~TableTask() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  stopping_.notify_all();
  thread_.join();
}

std::optional<std::string> TableTask::Failure(catalog::TableId table) const {
  const std::scoped_lock lock(mutex_);
  const auto found = failed_.find(table);
  return found == failed_.end() ? std::nullopt : std::optional(found->second.message);
}

void TableTask::Run() {
  LowerThreadPriority();
  std::chrono::milliseconds pause = interval_;
  for (bool has_more = false; Sleep(has_more ? 0ms : pause); has_more = VisitTables()) {
    std::set<catalog::TableId> wanted = start_round_ ? start_round_() : std::set<catalog::TableId>();
    pause = std::min(wanted.empty() ? 2 * pause : brisk_interval_, interval_);
    due_.merge(wanted);
  }
}

bool TableTask::VisitTables() {
  // A snapshot that was held throughout would keep the files that the steps replace.
  std::vector<std::shared_ptr<const catalog::TableDefinition>> definitions;
  {
    const auto snapshot = tables_.Latest();
    for (const auto& table : snapshot->TablesChangedSince(std::exchange(seen_revision_, snapshot->Revision()))) {
      due_.insert(table->Definition().id);
    }
    std::erase_if(due_, [&](catalog::TableId id) { return !snapshot->FindTable(id); });
    for (const catalog::TableId id : due_) definitions.push_back(snapshot->TableOf(id)->SharedDefinition());
    const std::scoped_lock lock(mutex_);
    std::erase_if(failed_, [&](const auto& entry) { return !due_.contains(entry.first); });
  }
  bool has_more = false;
  for (const auto& definition : definitions) {
    const std::optional<bool> outcome = Visit(*definition);
    has_more |= outcome == true;
    if (outcome == false && definition->rules.empty()) due_.erase(definition->id);
  }
  return has_more;
}

std::optional<bool> TableTask::Visit(const catalog::TableDefinition& table) {
  {
    const std::scoped_lock lock(mutex_);
    const auto found = failed_.find(table.id);
    if (is_stopping_ || (found != failed_.end() && Clock::now() < found->second.next_try)) return std::nullopt;
  }
  try {
    const bool has_more = step_(table.id, [this] { Throttle(); });
    const std::scoped_lock lock(mutex_);
    failed_.erase(table.id);
    return has_more;
  } catch (const Error& error) {
    if (error.State() != sqlstate::kConflict && error.State() != sqlstate::kCancelled) NoteFailure(table, error.what());
  } catch (const std::exception& error) {
    NoteFailure(table, error.what());
  }
  return std::nullopt;
}

void TableTask::NoteFailure(const catalog::TableDefinition& table, const std::string& message) {
  if (!tables_.Latest()->FindTable(table.id)) return;
  const std::scoped_lock lock(mutex_);
  Failed& failed = failed_[table.id];
  if (failed.message != message) {
    Log(LogLevel::kError, "{} of table {}.{} failed, and will be tried again: {}", name_, table.schema, table.name,
        message);
  }
  failed.message = message;
  failed.pause = std::min<Clock::duration>(failed.pause * 2 + interval_, kLongestPause);
  failed.next_try = Clock::now() + failed.pause;
}

void TableTask::Throttle() {
  const std::chrono::nanoseconds worked = ThreadTime() - rested_at_;
  const auto rest = worked < kShortestWork ? 0ns : std::min<Clock::duration>(worked * kRestPerWork, kLongestRest);
  if (!Sleep(rest)) throw Error(sqlstate::kCancelled, "the database is closing");
}

bool TableTask::Sleep(Clock::duration duration) {
  std::unique_lock lock(mutex_);
  if (duration > 0ns) {
    stopping_.wait_for(lock, duration, [&] { return is_stopping_; });
    rested_at_ = ThreadTime();
  }
  return !is_stopping_;
}

}  // namespace fulmar::table
