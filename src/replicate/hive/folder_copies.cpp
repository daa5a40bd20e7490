#include "replicate/hive/folder_copies.h"

#include <algorithm>

#include "base/in_parallel.h"
#include "copy/context.h"
#include "store/replace_folder.h"

namespace fulmar::replicate::hive {
namespace {

// Files are added one by one to a folder that is larger than this, rather than copy all that it has.
constexpr uint64_t kLargestRebuiltBytes = uint64_t{1} << 30;

void AddFiles(const store::Url& from, const std::vector<std::string>& paths, const std::string& to,
              Transfer& transfer) {
  for (const std::string& path : paths)
    transfer.roots.push_back({{from.scheme, from.authority, from.path + path}, to + path});
}

}  // namespace

void FolderCopies::Add(size_t job, const std::string& location, const std::string& replica_location) {
  const auto failure = copy::FailureOf([&] {
    Folder folder{.place = folders_.locations.Map(location)};
    if (!replica_location.empty()) folder.replica = store::ParseUrl(replica_location);
    folder.is_in_use = folder.replica && folders_.locations.AreSame(*folder.replica, folder.place.target);
    folder.lock = folders_.TryLock(folder.place.target.path);
    folder.lock ? void(by_job_.emplace(job, std::move(folder))) : work_.Postpone(job);
  });
  if (failure) work_.Fail(job, *failure);
}

void FolderCopies::Run(const Publish& divert, const Publish& publish) {
  ForEach([&](Folder& folder) { Plan(folder); });
  Admit();
  Fill();
  PutInPlace(divert);
  std::map<size_t, std::string> locations;
  for (const auto& [job, folder] : by_job_) locations.emplace(job, ToLocation(folder.place.target));
  publish(locations);
  // A killed job may have left one too.
  ForEach([&](const Folder& folder) {
    if (folder.replica || folder.is_staged) folders_.Store().RemoveFolder(folders_.StagingOf(folder.place.target.path));
  });
  by_job_.clear();
}

bool FolderCopies::HasChanged(size_t job) const { return by_job_.at(job).has_changed; }

void FolderCopies::Plan(Folder& folder) {
  const Place& place = folder.place;
  claims_.Take(place, folder.is_in_use);
  folder.has_changed = !folder.is_in_use;
  if (!folders_.HasSource(place)) {
    // A prefix ends with its last object. But a folder that is missing may be on its way to a new name, or on a disk
    // that is not mounted, so its copy stays.
    folder.is_emptied = !folders_.transfers.StoreOf(place.source).Can().has_folders;
    return;
  }
  folder.seed = place.target;
  folder.survey = SurveyFolder(folders_.transfers, place.source, place.target);
  if (folder.survey.Differences() == 0) {
    if (!folder.is_in_use && folder.survey.kept.empty()) folders_.Store().MakeFolder(place.target.path);
    return;
  }
  folder.has_changed = true;
  folder.is_staged = NeedsStaging(folder);
  folder.building =
      folder.is_staged ? store::JoinPath(folders_.StagingOf(place.target.path), "next") : place.target.path;
  // After a rename, the files need not cross the link again.
  if (folder.replica && !folder.is_in_use && folder.survey.kept.empty()) {
    folder.seed = *folder.replica;
    folder.survey = SurveyFolder(folders_.transfers, place.source, folder.seed);
  }
}

bool FolderCopies::NeedsStaging(const Folder& folder) const {
  const Survey& survey = folder.survey;
  const bool only_adds = survey.changed.empty() && survey.extra.empty();
  // Another table may be reading a folder that this one is not.
  if (!folder.is_in_use) return !only_adds && folders_.Store().Can().has_folders;
  // One file appears at once.
  if (survey.extra.empty() && survey.Differences() <= 1) return false;
  return !only_adds || survey.kept_bytes <= kLargestRebuiltBytes;
}

void FolderCopies::Admit() {
  std::erase_if(by_job_, [&](const auto& entry) {
    const auto& [job, folder] = entry;
    const bool is_seeded = folder.seed.path != folder.building;
    return !folder.building.empty() &&
           !work_.Admit(job, folder.survey.wanted_bytes + (is_seeded ? folder.survey.kept_bytes : 0));
  });
}

void FolderCopies::Fill() {
  const store::Url& root = folders_.locations.Root();
  CopyTogether({.target = root}, [](const Folder& folder, Transfer& transfer) {
    if (folder.building.empty() || folder.seed.path == folder.building) return;
    AddFiles(folder.seed, folder.survey.kept, folder.building, transfer);
    transfer.bytes += folder.survey.kept_bytes;
    transfer.files += folder.survey.kept.size();
  });
  CopyTogether({.target = root, .delete_extra = true, .is_table_data = true},
               [](const Folder& folder, Transfer& transfer) {
                 if (folder.building.empty()) return;
                 if (folder.is_in_use && !folder.is_staged) {
                   // Just these, for what the source has got since may call for staging.
                   AddFiles(folder.place.source, folder.survey.missing, folder.building, transfer);
                   AddFiles(folder.place.source, folder.survey.changed, folder.building, transfer);
                 } else {
                   transfer.roots.push_back({folder.place.source, folder.building});
                 }
                 transfer.bytes += folder.survey.wanted_bytes;
                 transfer.files += folder.survey.missing.size() + folder.survey.changed.size();
               });
}

void FolderCopies::PutInPlace(const Publish& divert) {
  store::FileSystem& store = folders_.Store();
  ForEach([&](const Folder& folder) {
    const std::string& path = folder.place.target.path;
    if (folder.is_emptied) {
      store.RemoveFolder(path);
      store.MakeFolder(path);
    } else if (folder.is_staged && store.Can().has_folders) {
      store::ReplaceFolder(store, path, folder.building, store::JoinPath(folders_.StagingOf(path), "old"));
    }
  });
  std::map<size_t, std::string> staged;
  for (const auto& [job, folder] : by_job_) {
    if (folder.is_staged) staged.emplace(job, ToLocation(folders_.UrlOf(folder.building)));
  }
  if (staged.empty()) return;
  if (store.Can().has_folders) return store.Sync(folders_.locations.Root().path);
  divert(staged);
  CopyTogether({.target = folders_.locations.Root(), .delete_extra = true},
               [&](const Folder& folder, Transfer& transfer) {
                 if (!folder.is_staged) return;
                 transfer.roots.push_back({folders_.UrlOf(folder.building), folder.place.target.path});
                 transfer.bytes += folder.survey.wanted_bytes;
               });
}

void FolderCopies::ForEach(const Step& step) {
  std::vector<Folder*> all;
  all.reserve(by_job_.size());
  for (auto& [job, folder] : by_job_) all.push_back(&folder);
  InParallel(all.size(), [&](size_t index) { all[index]->failure = copy::FailureOf([&] { step(*all[index]); }); });
  std::erase_if(by_job_, [&](const auto& entry) {
    if (entry.second.failure) work_.Fail(entry.first, *entry.second.failure);
    return entry.second.failure.has_value();
  });
}

// One copy for all shares its threads and its one sync of a disk. If it fails, each folder is tried by itself.
void FolderCopies::CopyTogether(const Transfer& blank, const Addition& add) {
  const auto copy = [&](const Transfer& transfer) {
    if (!transfer.roots.empty()) folders_.transfers.Copy(transfer);
  };
  Transfer together = blank;
  for (const auto& [job, folder] : by_job_) add(folder, together);
  const auto failure = copy::FailureOf([&] { copy(together); });
  if (!failure) return;
  if (by_job_.size() == 1 || failure->State() == sqlstate::kConnectionFailure) throw Error(*failure);
  ForEach([&](const Folder& folder) {
    Transfer alone = blank;
    add(folder, alone);
    copy(alone);
  });
}

}  // namespace fulmar::replicate::hive
