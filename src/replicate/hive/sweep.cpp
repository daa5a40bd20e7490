#include "replicate/hive/sweep.h"

#include <sstream>

#include "base/wall_clock.h"

namespace fulmar::replicate::hive {
namespace {

constexpr std::string_view kFolder = "sweep ";
constexpr std::string_view kParent = "prune ";
constexpr std::string_view kPurged = "purged";
// How long after a drop its files may still be there.
constexpr int64_t kPurgeMicroseconds = 3'000'000;

Place ParentOf(Place place) {
  place.source.path = std::string(store::ParentOf(place.source.path));
  place.target.path = std::string(store::ParentOf(place.target.path));
  return place;
}

// Removes the folder and those around it, for as long as they are ours, empty, and gone from the source.
void Prune(Folders& target, Claims& claims, Place place) {
  for (; claims.Covers(place); place = ParentOf(place)) {
    const Folders::Lock lock = target.TryLock(place.target.path);
    if (!lock || target.HasSource(place) || !target.EntriesOf(place.target.path).empty()) return;
    target.Store().RemoveFolder(place.target.path);
    claims.Release(place);
  }
}

}  // namespace

Sweep Sweep::Of(const Job& job) {
  Sweep sweep;
  std::istringstream lines(job.detail);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kFolder)) sweep.folders.insert(line.substr(kFolder.size()));
    if (line.starts_with(kParent)) sweep.parents.insert(line.substr(kParent.size()));
    sweep.is_purged |= line == kPurged;
  }
  return sweep;
}

std::string Sweep::ToDetail() const {
  std::string detail(is_purged ? kPurged : "");
  for (const std::string& folder : folders) detail += fmt::format("\n{}{}", kFolder, folder);
  for (const std::string& parent : parents) detail += fmt::format("\n{}{}", kParent, parent);
  return detail;
}

bool Sweep::Include(const Sweep& other) {
  const size_t before = folders.size() + parents.size();
  folders.insert(other.folders.begin(), other.folders.end());
  parents.insert(other.parents.begin(), other.parents.end());
  is_purged |= other.is_purged;
  return folders.size() + parents.size() > before;
}

bool Sweep::Run(Folders& target, Claims& claims, const Job& job) const {
  const bool awaits_purge = is_purged && std::abs(NowMicroseconds() - job.changed_microseconds) < kPurgeMicroseconds;
  bool is_done = true;
  for (const std::string& location : folders) {
    const Place place = target.locations.Map(location);
    if (!claims.Covers(place)) continue;
    Folders::Lock lock = target.TryLock(place.target.path);
    if (!lock || target.HasSource(place)) {
      is_done &= lock && !awaits_purge;
      continue;
    }
    target.Store().RemoveFolder(target.StagingOf(place.target.path));
    target.Store().RemoveFolder(place.target.path);
    claims.Release(place);
    lock.reset();
    Prune(target, claims, ParentOf(place));
  }
  for (const std::string& location : parents) Prune(target, claims, target.locations.Map(location));
  return is_done;
}

}  // namespace fulmar::replicate::hive
