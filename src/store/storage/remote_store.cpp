#include "store/storage/remote_store.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "store/bytes_reader.h"
#include "store/retrier.h"

namespace fulmar::store {
namespace {

// A client is waiting, so this gives up far sooner than a copy does.
constexpr RetryPolicy kPolicy{.attempts = 5, .stall = std::chrono::seconds(30)};
constexpr std::chrono::seconds kRemovalPause{1};

// Clients would take kUnavailable, a connection failure, to mean that they have lost the server.
template <typename Action>
auto AsFileErrors(Action action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.State() != kUnavailable) throw;
    throw Error(sqlstate::kIoError, "the storage is unavailable: {}", error.what());
  }
}

template <typename Transfer>
auto UntilUndamaged(Retrier& retrier, Transfer transfer) {
  for (unsigned failures = 1;; ++failures) {
    try {
      return transfer();
    } catch (const Error& error) {
      if (error.State() != kChecksumMismatch || !retrier.PauseAfter(failures)) throw;
    }
  }
}

}  // namespace

RemoteStore::RemoteStore(Url root)
    : root_(std::move(root)),
      retrier_(std::make_shared<Retrier>(kPolicy)),
      files_(OpenFileSystem(root_, {.retrier = retrier_})),
      remover_([this](const std::stop_token& stop) { RemoveInTurn(stop); }) {}

RemoteStore::~RemoteStore() = default;

void RemoteStore::Write(const std::string& name, std::string_view bytes) {
  AsFileErrors([&] {
    const std::string path = PathOf(name);
    if (files_->Can().has_folders) files_->MakeFolder(std::string(ParentOf(path)));
    unsigned tries = 0;
    try {
      UntilUndamaged(*retrier_, [&] {
        retrier_->Run([&] {
          ++tries;
          Send(path, bytes);
        });
      });
    } catch (const Error& error) {
      // An earlier try may have succeeded, and only its answer been lost.
      if (error.State() != kFileExists || tries == 1 || Fetch(name) != bytes) throw;
    }
  });
}

void RemoteStore::Send(const std::string& path, std::string_view bytes) {
  Upload upload{
      .path = path, .size = bytes.size(), .part_bytes = files_->Can().largest_part_bytes, .may_replace = false};
  files_->BeginUpload(upload);
  try {
    BytesReader reader(bytes);
    const Part whole = files_->WritePart(upload, 0, reader);
    // Only a disk has anything to do for these syncs.
    files_->Sync(path);
    files_->Commit(upload, {&whole, 1});
    files_->Sync(path);
  } catch (const Error&) {
    try {
      files_->Abort(upload);
    } catch (const Error& error) {
      Log(LogLevel::kDebug, "an unfinished upload stays until the database is next opened: {}", error.what());
    }
    throw;
  }
}

SharedBytes RemoteStore::Read(const std::string& name) const { return SharedBytes::Own(Fetch(name)); }

std::string RemoteStore::Fetch(const std::string& name) const {
  return UntilUndamaged(*retrier_, [&] {
    const FileStatus status = Status(name);
    return ReadRange(name, status, 0, status.size);
  });
}

FileStatus RemoteStore::Status(const std::string& name) const {
  std::optional<FileStatus> status = AsFileErrors([&] { return files_->Stat(PathOf(name)); });
  if (!status || status->kind != FileKind::kFile) {
    throw Error(sqlstate::kUndefinedFile, "there is no file {}", Location(name));
  }
  return std::move(*status);
}

std::string RemoteStore::ReadRange(const std::string& name, const FileStatus& status, uint64_t offset,
                                   uint64_t size) const {
  return AsFileErrors([&] {
    const std::unique_ptr<FileReader> reader = files_->Open(PathOf(name), status, offset, size);
    std::string bytes(size, '\0');
    for (std::span<char> rest = bytes; !rest.empty();) rest = rest.subspan(reader->Read(rest));
    return bytes;
  });
}

std::vector<FileStatus> RemoteStore::Files(const std::string& folder) const {
  std::vector<FileStatus> files;
  if (files_->Can().has_folders && !files_->Stat(PathOf(folder))) return files;
  files_->List(PathOf(folder), [&](std::vector<FileStatus>& page) {
    for (FileStatus& entry : page) {
      if (entry.kind == FileKind::kFile) files.push_back(std::move(entry));
    }
  });
  return files;
}

std::vector<std::string> RemoteStore::List(const std::string& folder) const {
  std::vector<std::string> names;
  for (const FileStatus& file : AsFileErrors([&] { return Files(folder); })) {
    if (!file.name.starts_with(kTemporaryPrefix))
      names.push_back(folder.empty() ? file.name : folder + '/' + file.name);
  }
  return names;
}

void RemoteStore::RemoveUnfinished(const std::string& folder) {
  for (const FileStatus& file : AsFileErrors([&] { return Files(folder); })) {
    if (file.name.starts_with(kTemporaryPrefix)) Remove(folder + '/' + file.name);
  }
}

void RemoteStore::Remove(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  removals_.push_back(PathOf(name));
  has_removals_.notify_one();
}

void RemoteStore::CancelRemoval(const std::string& name) {
  const std::string path = PathOf(name);
  std::unique_lock lock(mutex_);
  has_tried_.wait(lock, [&] { return std::ranges::count(trying_, path) == 0; });
  std::erase(removals_, path);
}

void RemoteStore::RemoveInTurn(const std::stop_token& stop) {
  bool is_failing = false;
  std::unique_lock lock(mutex_);
  while (has_removals_.wait(lock, stop, [&] { return !removals_.empty(); })) {
    trying_ = std::exchange(removals_, {});
    lock.unlock();
    try {
      files_->RemoveFiles(trying_);
      is_failing = false;
    } catch (const std::exception& error) {
      if (!std::exchange(is_failing, true)) {
        Log(LogLevel::kWarning, "{}; unused tablets stay until they can be removed", error.what());
      }
    }
    lock.lock();
    const std::vector<std::string> paths = std::exchange(trying_, {});
    has_tried_.notify_all();
    if (!is_failing) continue;
    if (stop.stop_requested()) return;
    removals_.insert(removals_.end(), paths.begin(), paths.end());
    has_removals_.wait_for(lock, stop, kRemovalPause, [] { return false; });
  }
}

std::string RemoteStore::Location(const std::string& name) const {
  return ToString({root_.scheme, root_.authority, PathOf(name)});
}

std::string RemoteStore::PathOf(const std::string& name) const {
  return name.empty() ? root_.path : JoinPath(root_.path, name);
}

}  // namespace fulmar::store
