#include "replicate/hive/folders.h"

#include <algorithm>

#include "store/disk/disk.h"
#include "store/errors.h"
#include "store/http/digests.h"

namespace fulmar::replicate::hive {
namespace {

constexpr std::string_view kOwnFolder = "_fulmar";

std::string Digest(std::string_view text) { return store::Hex(store::Md5().Add(text).Finish()); }

std::string OwnPath(const std::string& root, std::string_view kind, const std::string& path) {
  return store::JoinPath(root, fmt::format("{}/{}/{}", kOwnFolder, kind, Digest(path)));
}

}  // namespace

store::Url Folders::UrlOf(std::string path) const {
  return {locations.Root().scheme, locations.Root().authority, std::move(path)};
}

std::string Folders::ClaimOf(const std::string& path) const { return OwnPath(locations.Root().path, "claims", path); }

std::string Folders::StagingOf(const std::string& path) const {
  return OwnPath(locations.Root().path, "staging", path);
}

bool Folders::IsReserved(const std::string& path) const {
  const std::string own = store::JoinPath(locations.Root().path, kOwnFolder);
  return store::IsWithin(path, own) || store::IsWithin(own, path);
}

std::vector<store::FileStatus> Folders::EntriesOf(const std::string& path) const {
  try {
    return copy::ListWhole(Store(), path);
  } catch (const Error& error) {
    if (error.State() != sqlstate::kUndefinedFile) throw;
    return {};
  }
}

bool Folders::HasSource(const Place& place) const {
  return store::StatThroughLinks(transfers.StoreOf(place.source), place.source.path).has_value();
}

Survey Folders::Compare(const Place& place, copy::Comparison comparison) const {
  if (HasSource(place)) return SurveyFolder(transfers, place.source, place.target, comparison);
  Survey survey;
  for (const store::FileStatus& entry : EntriesOf(place.target.path)) survey.extra.push_back("/" + entry.name);
  return survey;
}

Folders::Lock Folders::TryLock(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  const auto inner = locked_.lower_bound(path + "/");
  if (inner != locked_.end() && store::IsWithin(*inner, path)) return nullptr;
  for (std::string_view outer = path; outer != "/"; outer = store::ParentOf(outer)) {
    if (locked_.contains(outer)) return nullptr;
  }
  return {this, [this, entry = locked_.insert(path).first](void* /*folders*/) {
            const std::scoped_lock unlocking(mutex_);
            locked_.erase(entry);
          }};
}

Claims::Claims(const Folders& folders, const std::string& source_id)
    : folders_(folders), source_digest_(Digest(source_id)) {}

bool Claims::Covers(const Place& place) { return OurOwnerAround(place.target.path) == OwnerFor(place); }

bool Claims::TakeIfVacant(const Place& place) {
  const std::string& path = place.target.path;
  if (const std::string owner = OurOwnerAround(path); !owner.empty()) return owner == OwnerFor(place);
  if (folders_.IsReserved(path) || !OwnerOf(path).empty() || !IsVacant(path, OwnerFor(place))) return false;
  Record(place);
  return true;
}

void Claims::Take(const Place& place, bool is_replica) {
  if (TakeIfVacant(place)) return;
  const std::string source = store::ToString(place.source);
  const std::string target = store::ToString(place.target);
  if (folders_.IsReserved(place.target.path) || !OurOwnerAround(place.target.path).empty()) {
    throw Error(store::kFileExists, "{} would go to {}, which is taken; choose --from-root so that it goes elsewhere",
                source, target);
  }
  if (!is_replica && !folders_.may_overwrite) {
    throw Error(store::kFileExists,
                "{} holds files that were not replicated from this source; --overwrite replaces them", target);
  }
  Release(place);
  Record(place);
}

void Claims::Release(const Place& place) {
  if (OwnerOf(place.target.path).empty()) return;
  folders_.Store().RemoveFolder(folders_.ClaimOf(place.target.path));
  const std::scoped_lock lock(mutex_);
  owners_[place.target.path] = "";
}

std::string Claims::OwnerFor(const Place& place) const { return source_digest_ + "-" + Digest(place.origin); }

std::string Claims::OwnerOf(const std::string& path) {
  std::unique_lock lock(mutex_);
  if (const auto known = owners_.find(path); known != owners_.end()) return known->second;
  lock.unlock();
  const std::vector<store::FileStatus> claims = folders_.EntriesOf(folders_.ClaimOf(path));
  lock.lock();
  return owners_.try_emplace(path, claims.empty() ? "" : claims.front().name).first->second;
}

std::string Claims::OurOwnerAround(const std::string& path) {
  if (path == folders_.locations.Root().path) return "";
  std::string owner = OurOwnerAround(std::string(store::ParentOf(path)));
  if (owner.empty()) owner = OwnerOf(path);
  return owner.starts_with(source_digest_) ? owner : "";
}

bool Claims::IsVacant(const std::string& path, const std::string& owner) {
  return std::ranges::all_of(folders_.EntriesOf(path), [&](const store::FileStatus& entry) {
    if (entry.kind != store::FileKind::kFolder) return false;
    const std::string inner = store::JoinPath(path, entry.name);
    const std::string inner_owner = OwnerOf(inner);
    return inner_owner.empty() ? IsVacant(inner, owner) : inner_owner == owner;
  });
}

void Claims::Record(const Place& place) {
  folders_.Store().MakeFolder(store::JoinPath(folders_.ClaimOf(place.target.path), OwnerFor(place)));
  const std::scoped_lock lock(mutex_);
  owners_[place.target.path] = OwnerFor(place);
}

}  // namespace fulmar::replicate::hive
