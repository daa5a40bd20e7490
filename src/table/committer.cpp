#include "table/committer.h"

#include <pthread.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "store/data_folder.h"
#include "table/forwarded_writes.h"
#include "table/replay.h"
#include "table/write_log.h"

namespace fulmar::table {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kSealDelay{1};
// Bounds how long a small commit waits behind large ones.
constexpr size_t kMostGroupBytes = size_t{4} << 20;
constexpr size_t kWakesForFullBuffers = 16;

bool IsConflict(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return error.State() == sqlstate::kConflict;
  } catch (...) {
    return false;
  }
}

}  // namespace

Committer::Committer(const std::filesystem::path& folder, size_t most_buffer_bytes, Sharing* sharing)
    : most_buffer_bytes_(most_buffer_bytes), sharing_(sharing), moves_(most_buffer_bytes / 4) {
  const auto replay_log = [&](catalog::Catalog& catalog, const catalog::LogReplay& replay) {
    const auto open = [&](const RecordLog::Visit& visit) -> std::unique_ptr<RecordLog> {
      if (sharing_ != nullptr) return sharing_->OpenLog(catalog, replay, visit);
      return std::make_unique<WriteLog>(std::filesystem::absolute(folder) / store::kLogFolder, replay.start, replay.end,
                                        visit);
    };
    log_ = ReplayLog(open, catalog, replay, unflushed_);
    log_start_ = replay.start;
  };
  catalog_ = sharing_ != nullptr ? sharing_->OpenCatalog(replay_log) : catalog::Catalog::Open(folder, replay_log);
  if (sharing_ != nullptr) sharing_->NoteLatest(catalog_->Latest());
  Measure();
  thread_ = std::thread([this] { Run(); });
  pthread_setname_np(thread_.native_handle(), "committer");
}

Committer::~Committer() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

std::string Committer::ReadMark(catalog::TableId table, const std::string& name) const {
  // A flush stores a mark before it forgets it, so this order misses none.
  if (std::optional<std::string> value = unflushed_.FindMark(table, name)) return std::move(*value);
  return catalog_->ReadMark(table, name).value_or(catalog::Mark()).value;
}

WriteCounts Committer::Counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

void Committer::Submit(LoggedCommit commit) {
  if (sharing_ != nullptr && commit.ticket == 0 && !sharing_->WriterTerm()) {
    return sharing_->Forward(EncodeWrites(std::move(commit.writes)), std::move(commit.done));
  }
  {
    const std::scoped_lock lock(mutex_);
    commits_.push_back(std::move(commit));
  }
  has_work_.notify_one();
}

void Committer::CommitToCatalog(catalog::Transaction& transaction, const Complete& complete, RowMoves* moves) {
  CommitInTurn(transaction.BeganIn(), [&] {
    // A record that failed could otherwise come back, and name rows that this commit has moved.
    log_->Repair();
    Publish(transaction, [&] { return catalog::Completion{complete(*catalog_->Latest(), moves_)}; });
    if (moves != nullptr) moves_.Add(std::move(*moves));
    const std::scoped_lock lock(mutex_);
    if (moves == nullptr) ++counts_.commits;
  });
}

void Committer::Publish(catalog::Transaction& transaction, const std::function<catalog::Completion()>& complete,
                        std::span<const catalog::TableId> logged) {
  const auto before = catalog_->Latest();
  Effects effects;
  if (observer_) effects.Add(transaction.Changes());
  catalog::Completion completion;
  catalog_->Publish(transaction, [&](const catalog::Snapshot& after) {
    completion = complete();
    completion.log_end = log_->Last();
    completion.log_start =
        unflushed_.FirstNeeded(completion.changes, after).value_or(log_->Last() + (logged.empty() ? 1 : 0));
    return completion;
  });
  NoteCommit(*before, completion.changes, std::move(effects), logged, completion.log_start);
}

void Committer::NoteCommit(const catalog::Snapshot& before, std::span<const catalog::Change> changes, Effects effects,
                           std::span<const catalog::TableId> logged, LogSequence log_start) {
  const auto after = catalog_->Latest();
  unflushed_.NoteCommit(changes, *after);
  for (const catalog::TableId table : logged) unflushed_.NoteRecord(table, log_->Last());
  if (observer_) {
    effects.Add(changes);
    effects.changed.insert(effects.changed.end(), logged.begin(), logged.end());
    effects.transactions = {effects.changed};
    observer_(before, after, effects);
  }
  log_->Trim(log_start_ = log_start);
  Measure();
  if (sharing_ != nullptr) sharing_->NoteLatest(after);
}

void Committer::Mirror(const std::function<Mirrored(catalog::Transaction&)>& plan) {
  CommitInTurn(mirror_term_, [&] {
    log_->Repair();
    catalog_->BuryFailedCommit();
    catalog::Transaction transaction(*catalog_);
    Mirrored mirrored = plan(transaction);
    if (!mirrored.changes.empty()) return MirrorInCatalog(transaction, std::move(mirrored));
    if (!mirrored.edits.empty()) MirrorInLog(std::move(mirrored));
  });
}

void Committer::MirrorInLog(Mirrored mirrored) {
  const auto latest = catalog_->Latest();
  std::string record = StartRecord(latest->Number());
  for (const TableEdit& edit : mirrored.edits) AddEdit(edit, record);
  Effects effects = Effects::OfEdits(mirrored.edits);
  Append(record, mirrored.Finish(*latest, log_->Last() + 1), std::move(effects));
  Measure();
}

// The catalog holds no rows, so they go first, in a record that counts only once the commit has accepted it.
void Committer::MirrorInCatalog(catalog::Transaction& transaction, Mirrored mirrored) {
  const auto latest = catalog_->Latest();
  std::string record = StartRecord(latest->Number());
  std::vector<catalog::TableId> logged;
  std::vector<catalog::Mark> marks;
  for (TableEdit& edit : mirrored.edits) {
    std::ranges::move(std::exchange(edit.marks, {TentativeMark(edit.table)}), std::back_inserter(marks));
    if (edit.rows.empty() && edit.deleted.empty()) continue;
    AddEdit(edit, record);
    if (logged.empty() || logged.back() != edit.table) logged.push_back(edit.table);
  }
  if (!logged.empty()) Append(record, latest->WithTables({}, log_->Last() + 1), {});
  for (const catalog::TableId table : logged) {
    marks.push_back(AcceptedMark(table, ReadMark(table, kAcceptedMark), log_start_, log_->Last()));
  }
  for (catalog::Mark& mark : marks) {
    mark.sequence = log_->Last();
    mirrored.changes.emplace_back(std::move(mark));
  }
  const auto finish = [&](const catalog::Snapshot& after) { return mirrored.Finish(after, after.Sequence()); };
  Publish(
      transaction, [&] { return catalog::Completion{.changes = std::move(mirrored.changes), .finish = finish}; },
      logged);
}

void Committer::VerifyLog() {
  RunOnOwnThread([&] { log_->Verify(log_start_); });
}

void Committer::OnGrowth(std::function<void()> wake) {
  RunOnOwnThread([&] { on_growth_ = std::move(wake); });
}

void Committer::SetFlushFailure(std::exception_ptr failure) {
  {
    const std::scoped_lock lock(mutex_);
    flush_failure_ = std::move(failure);
  }
  has_work_.notify_one();
}

void Committer::RunOnOwnThread(std::function<void()> job) {
  std::unique_lock lock(mutex_);
  std::future<void> result = jobs_.emplace_back(std::move(job)).get_future();
  lock.unlock();
  has_work_.notify_one();
  result.get();
}

void Committer::Run() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_ || !commits_.empty()) {
    const bool holds_up_writers = !commits_.empty() && !CanTakeCommits();
    const Clock::time_point start = holds_up_writers ? Clock::now() : Clock::time_point();
    const auto has_work = [&] {
      return is_stopping_ || !jobs_.empty() || wanted_position_ > 0 || CanTakeCommits() ||
             (!holds_up_writers && !commits_.empty());
    };
    bool is_idle = false;
    if (is_sealed_) {
      has_work_.wait(lock, has_work);
    } else {
      is_idle = !has_work_.wait_for(lock, kSealDelay, has_work);
    }
    if (holds_up_writers) counts_.writer_wait_microseconds += (Clock::now() - start) / std::chrono::microseconds(1);
    std::packaged_task<void()> job;
    if (!jobs_.empty()) {
      job = std::move(jobs_.front());
      jobs_.pop_front();
    }
    std::vector<LoggedCommit> commits = TakeCommits();
    const JournalPosition wanted = std::exchange(wanted_position_, 0);
    lock.unlock();
    is_busy_.store(true, std::memory_order_relaxed);
    if (is_idle) Seal();
    TryCatchingUp(wanted);
    if (!commits.empty()) CommitToLog(commits);
    if (job.valid()) job();
    commits.clear();
    lock.lock();
    is_busy_.store(!commits_.empty(), std::memory_order_relaxed);
  }
  lock.unlock();
  Seal();
}

bool Committer::CanTakeCommits() const {
  return !commits_.empty() && (counts_.buffer_bytes < most_buffer_bytes_ || flush_failure_ || is_stopping_);
}

std::vector<LoggedCommit> Committer::TakeCommits() {
  std::vector<LoggedCommit> taken;
  const bool is_full = counts_.buffer_bytes >= most_buffer_bytes_;
  for (size_t bytes = 0; CanTakeCommits() && bytes < std::min(kMostGroupBytes, most_buffer_bytes_ / 8);) {
    if (!taken.empty() && commits_.front().term != taken.front().term) break;
    LoggedCommit& commit = taken.emplace_back(std::move(commits_.front()));
    commits_.pop_front();
    for (const TableWrite& write : commit.writes) bytes += write.MemoryBytes();
    if (is_full) commit.failure = flush_failure_;
  }
  return taken;
}

void Committer::CommitToLog(std::vector<LoggedCommit>& commits) {
  try {
    if (!commits.front().failure) WriteRecord(commits);
  } catch (...) {
    for (LoggedCommit& commit : commits) {
      if (!commit.failure) commit.failure = std::current_exception();
    }
  }
  Measure();
  std::unique_lock lock(mutex_);
  for (const LoggedCommit& commit : commits) {
    counts_.commits += commit.failure ? 0 : 1;
    counts_.rows_logged += commit.failure ? 0 : commit.rows;
    counts_.conflicts += commit.failure && IsConflict(commit.failure) ? 1 : 0;
  }
  lock.unlock();
  for (LoggedCommit& commit : commits) commit.writes.clear();
  WhenVisible([ended = std::move(commits)] {
    for (const LoggedCommit& commit : ended) commit.done(commit.failure);
  });
}

void Committer::WriteRecord(std::span<LoggedCommit> commits) {
  const std::unique_ptr<Sharing::Turn> turn = TakeTurn(commits.front().term);
  catalog_->BuryFailedCommit();
  const auto latest = catalog_->Latest();
  Effects effects;
  for (const LoggedCommit& commit : commits) {
    if (!observer_ || commit.writes.size() < 2) continue;
    std::vector<catalog::ObjectId>& tables = effects.transactions.emplace_back();
    for (const TableWrite& write : commit.writes) tables.push_back(write.definition->id);
  }
  CommitGroup group(*latest, moves_,
                    [this](catalog::TableId table, const auto& name) { return ReadMark(table, name); });
  group.Apply(commits);
  if (group.Tables().empty()) return;
  for (const catalog::Snapshot::Table& table : group.Tables()) effects.changed.push_back(table->Definition().id);
  effects.marks = group.Marks();
  for (const LoggedCommit& commit : commits) {
    if (commit.ticket != 0 && !commit.failure) turn->Include(commit.ticket);
  }
  Append(group.Record(), latest->WithTables(group.Tables(), log_->Last() + 1), std::move(effects));
}

void Committer::Append(std::string_view record, catalog::Snapshot next, Effects effects) {
  // So that the next seal takes back a record that fails. In a cluster no record is ever torn.
  is_sealed_ = sharing_ != nullptr;
  log_->Append(record);
  ++log_syncs_;
  PublishRecord(std::move(next), std::move(effects));
}

void Committer::PublishRecord(catalog::Snapshot next, Effects effects) {
  const auto before = catalog_->Latest();
  const auto after = std::make_shared<const catalog::Snapshot>(std::move(next));
  for (const catalog::TableId table : effects.changed) unflushed_.NoteRecord(table, after->Sequence());
  catalog_->Publish(after);
  for (catalog::Mark& mark : effects.marks) {
    mark.sequence = after->Sequence();
    unflushed_.SetMark(mark);
  }
  if (observer_) observer_(*before, after, effects);
  if (sharing_ != nullptr) sharing_->NoteLatest(after);
}

// Damage to the last record would pass for a torn write. An empty record after it lets recovery tell them apart.
void Committer::Seal() {
  if (std::exchange(is_sealed_, true)) return;
  try {
    log_->Repair();
    if (log_start_ <= log_->Last()) log_->Append(StartRecord(catalog_->Latest()->Number()));
  } catch (const Error& error) {
    Log(LogLevel::kWarning, "{}", error.what());
  }
}

void Committer::Measure() {
  const auto latest = catalog_->Latest();
  size_t bytes = 0;
  for (const Unflushed::Table& table : unflushed_.Tables()) bytes += latest->TableOf(table.id)->BufferBytes();
  std::unique_lock lock(mutex_);
  counts_.buffer_bytes = bytes;
  counts_.log_bytes = log_->Bytes();
  counts_.log_syncs = log_syncs_;
  lock.unlock();
  bytes_at_last_wake_ = std::min(bytes_at_last_wake_, bytes);
  if (!on_growth_ || bytes - bytes_at_last_wake_ < most_buffer_bytes_ / kWakesForFullBuffers) return;
  bytes_at_last_wake_ = bytes;
  on_growth_();
}

}  // namespace fulmar::table
