// A file is compared, split, moved part by part, checked against its source, synced where the target needs that, and
// committed. A part that fails on its way in is moved again by itself. A file whose source changes, or whose commit
// finds damage, starts over.

#include "copy/transfers.h"

#include <algorithm>
#include <mutex>

#include "copy/attributes.h"
#include "copy/compare.h"
#include "copy/split.h"
#include "store/disk/disk.h"

namespace fulmar::copy {

// A folder that is built under a temporary name, and renamed when each of its files is durable or has failed.
struct StagedFolder {
  const std::string temporary;
  const std::string path;
  size_t files_left;
  std::mutex mutex;
  std::vector<std::shared_ptr<FileCopy>> written;
  std::vector<std::string> failed;
};

struct FileCopy {
  FileCopy(Pair pair, std::shared_ptr<StagedFolder> folder)
      : pair(std::move(pair)), folder(std::move(folder)), queued_bytes(this->pair.status.size) {}

  std::string StagedPath() const { return store::JoinPath(folder->temporary, store::NameOf(pair.target)); }

  Pair pair;
  const std::shared_ptr<StagedFolder> folder;  // Null for a file that is renamed by itself.
  const uint64_t queued_bytes;
  unsigned starts = 0;
  std::atomic<int64_t> metered_bytes = 0;

  // Of the present start.
  Verdict verdict = Verdict::kCopy;
  store::Upload upload;
  bool needs_abort = false;
  bool wants_stated_time = false;
  std::vector<store::Part> read;
  std::vector<store::Part> written;

  // Shared by the movers of the parts.
  std::mutex mutex;
  uint64_t parts_left = 0;
  std::optional<Error> failure;
  bool is_read_failure = false;
};

namespace {

constexpr size_t kQueuedFiles = 8192;
constexpr unsigned kMostStarts = 4;
// On a disk, one thread takes a row of small files, since threads that write in one folder wait for each other.
constexpr size_t kRowFiles = 256;
constexpr uint64_t kRowBytes = 2 << 20;

bool IsDamageOrChange(const Error& error) {
  return error.State() == store::kChecksumMismatch || error.State() == store::kFileChanged;
}

void NoteFailure(FileCopy& file, const Error& error, bool is_read_failure) {
  const std::scoped_lock lock(file.mutex);
  if (file.failure) return;
  file.failure = error;
  file.is_read_failure = is_read_failure;
}

bool HasFailed(FileCopy& file) {
  const std::scoped_lock lock(file.mutex);
  return file.failure.has_value();
}

// Marks the source as being at fault if `action` throws.
void AskSource(FileCopy& file, const auto& action) {
  file.is_read_failure = true;
  action();
  file.is_read_failure = false;
}

void Refresh(Context& context, FileCopy& file) {
  Pair& pair = file.pair;
  AskSource(file, [&] {
    auto status = store::StatThroughLinks(context.StoreOf(pair.source), pair.source.path);
    if (!status || status->kind != store::FileKind::kFile) {
      throw Error(sqlstate::kUndefinedFile, "{} vanished while it was copied", store::ToString(pair.source));
    }
    pair.status = std::move(*status);
  });
  if (pair.old_status) pair.old_status = context.Target().Stat(pair.target);
}

}  // namespace

Transfers::Transfers(Context& context, unsigned widest)
    : context_(context),
      threads_(context.TheJob().threads > 0 ? context.TheJob().threads : widest),
      movers_(threads_, kQueuedFiles),
      committers_(context.TheJob().committers > 0 ? context.TheJob().committers : widest, kQueuedFiles),
      unsynced_([this](SyncBatcher::Batch& batch) { SyncAndCommit(batch); }) {}

void Transfers::Add(std::vector<Pair> pairs) { Queue(std::move(pairs), nullptr); }

void Transfers::AddFolder(std::string temporary, std::string path, std::vector<Pair> pairs) {
  const auto folder = std::make_shared<StagedFolder>(std::move(temporary), std::move(path), pairs.size());
  Queue(std::move(pairs), folder);
}

void Transfers::Queue(std::vector<Pair> pairs, const std::shared_ptr<StagedFolder>& folder) {
  if (pairs.empty()) return;
  const bool is_on_disk = context_.Target().Can().needs_sync && context_.StoreOf(pairs[0].source).Can().needs_sync;
  const size_t row_files = is_on_disk ? kRowFiles : 1;
  unsettled_ += pairs.size();
  for (auto next = pairs.begin(); next != pairs.end();) {
    std::vector<File> row;
    uint64_t bytes = 0;
    for (; next != pairs.end() && row.size() < row_files && bytes < kRowBytes; ++next) {
      bytes += next->status.size;
      row.push_back(std::make_shared<FileCopy>(std::move(*next), folder));
    }
    const size_t files = row.size();
    context_.CountQueued(files, bytes);
    movers_.Push([this, row = std::move(row)] { std::ranges::for_each(row, [&](const File& file) { Start(file); }); },
                 files);
  }
}

void Transfers::Finish() {
  // A commit that fails sends its file back to the movers.
  do {
    movers_.Drain();
    unsynced_.Drain();
    committers_.Drain();
  } while (unsettled_ > 0);
}

void Transfers::Start(const File& file) {
  if (const auto failure = FailureOf([&] { Prepare(file); })) return Recover(file, *failure);
  if (file->verdict == Verdict::kSkip || context_.TheJob().dry_run) return Settle(*file);
  const uint64_t parts = file->verdict == Verdict::kAppend ? 1 : file->upload.PartCount();
  file->read.assign(parts > 1 ? parts : 0, {});
  file->written.assign(parts, {});
  file->parts_left = parts;
  for (uint64_t index = 1; index < parts; ++index) movers_.PushAhead([this, file, index] { MovePart(file, index); });
  MovePart(file, 0);
}

void Transfers::Prepare(const File& file) {
  context_.ThrowIfStopping();
  Pair& pair = file->pair;
  if (++file->starts > 1) Refresh(context_, *file);
  // What a failed start has left in the target is not to be trusted.
  if (file->starts == 1 || file->verdict != Verdict::kCopy) file->verdict = Judge(context_, pair);
  if (file->verdict == Verdict::kSkip) return MendAttributes(context_, pair);
  if (context_.TheJob().dry_run) return;

  store::FileSystem& source = context_.StoreOf(pair.source);
  store::Upload& upload = file->upload = {.path = pair.target, .size = pair.status.size};
  AskSource(*file, [&] { upload.attributes = PreservedAttributes(context_, pair); });
  upload.part_bytes =
      ChoosePartBytes(context_.TheJob(), source, context_.Target(), pair.source.path, pair.status, upload);
  if (file->folder) {
    upload.id = file->StagedPath();
    upload.part_bytes = std::max(upload.part_bytes, upload.size);
  }
  file->wants_stated_time = upload.attributes.modified_ns && !source.Can().has_folders;
  if (upload.PartCount() == 1 || file->verdict == Verdict::kAppend) return;

  if (std::exchange(file->wants_stated_time, false)) {
    AskSource(*file, [&] {
      const auto stated = source.Stat(pair.source.path);
      if (stated)
        upload.attributes.modified_ns = ObjectTime(upload.attributes.modified_ns, stated->attributes.modified_ns);
    });
  }
  context_.Target().BeginUpload(upload);
  file->needs_abort = true;
}

void Transfers::MovePart(const File& file, uint64_t index) {
  if (const auto failure = FailureOf([&] { MoveWithRetries(*file, index); })) NoteFailure(*file, *failure, false);
  context_.MarkMoved();
  if (const std::scoped_lock lock(file->mutex); --file->parts_left > 0) return;
  HandOver(file);
}

void Transfers::MoveWithRetries(FileCopy& file, uint64_t index) {
  const Task task{.source = file.pair.source,
                  .status = file.pair.status,
                  .target = context_.TargetUrl(file.pair.target),
                  .upload = file.upload,
                  .part_index = index,
                  .wants_stated_time = file.wants_stated_time,
                  .append_to = file.verdict == Verdict::kAppend ? file.pair.old_status : std::nullopt,
                  .step_bytes = context_.StepBytes()};
  const Meter meter = [this, &file](uint64_t bytes) {
    file.metered_bytes += static_cast<int64_t>(bytes);
    context_.CountSettled(static_cast<int64_t>(bytes));
    context_.Throttle(bytes);
  };
  Outcome outcome;
  for (unsigned failures = 1;; ++failures) {
    if (HasFailed(file)) return;
    context_.ThrowIfStopping();
    try {
      outcome = context_.TheMover().Move(task, meter);
      break;
    } catch (const Error& error) {
      const bool may_pass =
          error.State() == store::kUnavailable || (error.State() == store::kChecksumMismatch && failures < kMostStarts);
      if (!may_pass || !context_.TheRetrier().PauseAfter(failures)) throw;
    }
  }
  context_.CountRetries(outcome.retries);
  if (!outcome.read_failure.empty()) {
    return NoteFailure(file, Error(outcome.read_failure_state, "{}", outcome.read_failure), true);
  }
  file.written[index] = std::move(outcome.written);
  if (file.written.size() > 1) {
    file.read[index] = std::move(outcome.read);
  } else if (!outcome.is_committed) {
    file.upload = std::move(outcome.upload);
    file.needs_abort = true;
  }
}

// Called by the mover of a file's last part.
void Transfers::HandOver(const File& file) {
  if (file->failure) return Recover(file, *std::exchange(file->failure, std::nullopt));
  if (!file->needs_abort) return Settle(*file);
  if (context_.Target().Can().needs_sync) return unsynced_.Add(file);
  committers_.Push([this, file] { Commit(file); });
}

void Transfers::SyncAndCommit(SyncBatcher::Batch& batch) {
  if (const auto failure = FailureOf([&] { context_.Target().Sync(context_.TheJob().target.path); })) {
    for (const File& file : batch) Recover(file, *failure);
    return;
  }
  // In rows, as they were written.
  std::ranges::stable_sort(batch, {}, [](const File& file) { return store::ParentOf(file->pair.target); });
  for (auto next = batch.begin(); next != batch.end();) {
    std::vector<File> row;
    do {
      row.push_back(std::move(*next++));
    } while (next != batch.end() && row.size() < kRowFiles && row.back()->written.size() == 1);
    const size_t files = row.size();
    committers_.Push(
        [this, row = std::move(row)] { std::ranges::for_each(row, [&](const File& file) { Commit(file); }); }, files);
  }
}

void Transfers::Commit(const File& file) {
  if (file->folder) return LeaveFolder(file, true);
  const Pair& pair = file->pair;
  const auto failure = FailureOf([&] {
    if (!file->read.empty()) {
      AskSource(*file, [&] { context_.StoreOf(pair.source).CheckRead(pair.source.path, pair.status, file->read); });
    }
    context_.Target().Commit(file->upload, file->written);
  });
  failure ? Recover(file, *failure) : Settle(*file);
}

void Transfers::LeaveFolder(const File& file, bool is_written) {
  StagedFolder& folder = *file->folder;
  {
    const std::scoped_lock lock(folder.mutex);
    is_written ? folder.written.push_back(file) : folder.failed.push_back(file->StagedPath());
    if (--folder.files_left > 0) return;
  }
  const auto failure = FailureOf([&] {
    store::FileSystem& target = context_.Target();
    if (!folder.failed.empty()) {
      target.RemoveFiles(folder.failed);
      if (!folder.written.empty()) target.Sync(folder.temporary);
    }
    target.Rename(folder.temporary, folder.path);
  });
  if (failure) FailureOf([&] { context_.TargetForCleaning().RemoveFolder(folder.temporary); });
  for (const File& written : std::exchange(folder.written, {})) {
    failure ? GiveUp(*written, *failure, false) : Settle(*written);
  }
}

void Transfers::Recover(const File& file, const Error& error) {
  // What can't be removed now is removed by the next run.
  if (std::exchange(file->needs_abort, false)) FailureOf([&] { context_.TargetForCleaning().Abort(file->upload); });
  context_.CountSettled(-file->metered_bytes.exchange(0));
  const bool is_read_failure = std::exchange(file->is_read_failure, false);
  if (IsDamageOrChange(error) && file->starts < kMostStarts) {
    movers_.PushAhead([this, file] {
      // A stop is met again in Start.
      FailureOf([&] { context_.TheRetrier().PauseAfter(file->starts); });
      Start(file);
    });
    return;
  }
  if (file->folder) LeaveFolder(file, false);
  GiveUp(*file, error, is_read_failure);
}

void Transfers::GiveUp(FileCopy& file, const Error& error, bool is_read_failure) {
  if (is_read_failure && context_.TheJob().tolerate_read_failures && error.State() != sqlstate::kCancelled) {
    context_.Report(Event::Kind::kFailed, file.pair, 0, &error);
  } else {
    context_.Fail(file.pair, error);
  }
  context_.CountSettled(static_cast<int64_t>(file.queued_bytes) - file.metered_bytes);
  --unsettled_;
}

void Transfers::Settle(FileCopy& file) {
  const Pair& pair = file.pair;
  if (file.verdict == Verdict::kSkip) context_.Report(Event::Kind::kSkipped, pair);
  if (file.verdict == Verdict::kCopy) context_.Report(Event::Kind::kCopied, pair, pair.status.size);
  if (file.verdict == Verdict::kAppend) {
    context_.Report(Event::Kind::kAppended, pair, pair.status.size - pair.old_status->size);
  }
  context_.CountSettled(static_cast<int64_t>(file.queued_bytes) - file.metered_bytes);
  --unsettled_;
}

}  // namespace fulmar::copy
