#include "copy/finisher.h"

#include <map>
#include <set>

#include "base/log.h"
#include "copy/stage.h"

namespace fulmar::copy {
namespace {

using store::FileKind;
using store::FileStatus;

// A bucket removes this many with one request. Other stores take a call for each.
constexpr size_t kObjectsAtOnce = 1000;
constexpr size_t kFilesAtOnce = 32;

// Runs actions in parallel until it is destroyed. One that throws fails the job.
class Crew {
 public:
  Crew(Context& context, unsigned threads) : context_(context), stage_(threads, 2 * size_t{threads}) {}

  void Run(std::function<void()> action) {
    stage_.Push([this, action = std::move(action)] {
      if (context_.IsStopping()) return;
      if (const auto failure = FailureOf(action)) context_.Fail(*failure);
    });
  }

 private:
  Context& context_;
  Stage stage_;
};

size_t RemovedAtOnce(const store::FileSystem& store) { return store.Can().has_folders ? kFilesAtOnce : kObjectsAtOnce; }

}  // namespace

bool IsSafeName(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && name.find('/') == std::string_view::npos &&
         name.find('\0') == std::string_view::npos;
}

void Finisher::Note(SortedEntries& entries, const std::string& path, FileStatus status) {
  status.name = path;
  const std::scoped_lock lock(mutex_);
  entries.Add(std::move(status));
}

void Finisher::NoteExtra(const std::string& path, FileStatus status) { Note(extras_, path, std::move(status)); }

void Finisher::NoteTemporary(const std::string& path, FileStatus status) {
  if (context_.TheJob().dry_run) return;
  // With several roots, it may be this job's own. Otherwise its space is better freed now.
  if (context_.TheJob().roots.size() > 1) return Note(temporaries_, path, std::move(status));
  status.name = path;
  RemoveTemporary(status);
}

void Finisher::NoteLoneFile(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (!context_.TheJob().dry_run) lone_files_.push_back(path);
}

void Finisher::NoteFolder(const std::string& path, store::Attributes attributes) {
  Note(folders_, path, {.kind = FileKind::kFolder, .attributes = std::move(attributes)});
}

void Finisher::RemoveTemporary(const FileStatus& entry) {
  store::FileSystem& target = context_.Target();
  entry.kind == FileKind::kFolder ? target.RemoveFolder(entry.name) : target.RemoveFiles({&entry.name, 1});
}

void Finisher::RemoveTemporaries() {
  Crew crew(context_, threads_);
  while (const FileStatus* entry = temporaries_.Next()) crew.Run([this, entry = *entry] { RemoveTemporary(entry); });

  std::map<std::string, std::set<std::string>> stems_by_folder;
  for (const std::string& path : lone_files_) {
    stems_by_folder[std::string(store::ParentOf(path))].insert(store::TemporaryStem(path));
  }
  for (auto& [folder, stems] : stems_by_folder) {
    crew.Run([this, folder, stems = std::move(stems)] {
      const auto remove = [&](std::vector<FileStatus>& page) {
        for (FileStatus& entry : page) {
          if (!stems.contains(entry.name.substr(0, stems.begin()->size()))) continue;
          entry.name = store::JoinPath(folder, entry.name);
          RemoveTemporary(entry);
        }
      };
      // An account may be allowed to write a file, but not to list what is beside it.
      const auto failure = FailureOf([&] { context_.Target().List(folder, remove); });
      if (failure) Log(LogLevel::kDebug, "temporaries may be left: {}", failure->what());
    });
  }
}

void Finisher::DeleteExtras() {
  Crew crew(context_, threads_);
  std::vector<FileStatus> files;
  const auto delete_files = [&] { crew.Run([this, batch = std::exchange(files, {})] { DeleteFiles(batch); }); };
  while (FileStatus* entry = extras_.Next()) {
    if (entry->kind == FileKind::kFolder) {
      crew.Run([this, entry = *entry] { DeleteFolder(entry); });
    } else {
      files.push_back(std::move(*entry));
      if (files.size() == RemovedAtOnce(context_.Target())) delete_files();
    }
  }
  delete_files();
  extras_ = SortedEntries();
}

void Finisher::DeleteFiles(const std::vector<FileStatus>& entries) {
  std::vector<std::string> paths;
  paths.reserve(entries.size());
  for (const FileStatus& entry : entries) paths.push_back(entry.name);
  if (!paths.empty() && !context_.TheJob().dry_run) context_.Target().RemoveFiles(paths);
  for (const FileStatus& entry : entries)
    context_.Report(Event::Kind::kDeleted, {.target = entry.name, .status = entry});
}

// False if the folder stays, for the sake of what is protected.
bool Finisher::DeleteFolder(const FileStatus& entry) {
  const Job& job = context_.TheJob();
  if (job.protect) {
    bool is_kept = job.protect(entry.name, FileKind::kFolder);
    if (is_kept && job.exclusions_cover_folders) return false;
    SortedEntries children;
    context_.Target().List(entry.name, [&](std::vector<FileStatus>& page) {
      for (FileStatus& child : page) children.Add(std::move(child));
    });
    std::vector<FileStatus> files;
    while (FileStatus* child = children.Next()) {
      context_.ThrowIfStopping();
      if (!IsSafeName(child->name)) continue;
      child->name = store::JoinPath(entry.name, child->name);
      if (child->kind == FileKind::kFolder) {
        is_kept |= !DeleteFolder(*child);
      } else if (job.protect(child->name, child->kind)) {
        is_kept = true;
      } else {
        files.push_back(std::move(*child));
        if (files.size() == RemovedAtOnce(context_.Target())) DeleteFiles(std::exchange(files, {}));
      }
    }
    DeleteFiles(files);
    if (is_kept) return false;
  }
  if (!job.dry_run) context_.Target().RemoveFolder(entry.name);
  context_.Report(Event::Kind::kDeleted, {.target = entry.name, .status = entry});
  return true;
}

void Finisher::SetFolderAttributes() {
  Crew crew(context_, threads_);
  while (const FileStatus* folder = folders_.Next()) {
    crew.Run(
        [this, folder = *folder] { context_.Target().SetAttributes(folder.name, folder.kind, folder.attributes); });
  }
}

}  // namespace fulmar::copy
