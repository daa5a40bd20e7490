#include "copy/overlap.h"

#include <algorithm>
#include <map>

namespace fulmar::copy {
namespace {

// With a last '/', so that a place lies in another just if it starts with it.
std::string Place(store::FileSystem& store, const std::string& path) {
  std::string place = store.Canonical(path);
  if (!place.ends_with('/')) place += '/';
  return place;
}

const Root* FindOverlap(const std::map<std::string, const Root*>& targets, const std::string& source,
                        bool has_snapshots) {
  if (const auto inner = targets.lower_bound(source); inner != targets.end() && inner->first.starts_with(source)) {
    return inner->second;
  }
  // Nothing that is done to a folder changes its snapshots.
  if (has_snapshots && source.find("/.snapshot/") != std::string::npos) return nullptr;
  for (size_t end = source.find('/'); end != std::string::npos; end = source.find('/', end + 1)) {
    if (const auto outer = targets.find(source.substr(0, end + 1)); outer != targets.end()) return outer->second;
  }
  return nullptr;
}

}  // namespace

void RefuseOverlaps(Context& context) {
  std::map<std::string, const Root*> targets;
  for (const Root& root : context.TheJob().roots) targets.emplace(Place(context.Target(), root.target), &root);
  for (const Root& root : context.TheJob().roots) {
    store::FileSystem& source = context.StoreOf(root.source);
    if (const Root* other = FindOverlap(targets, Place(source, root.source.path), source.Can().has_blocks)) {
      throw Error(sqlstate::kBadParameter, "the source {} and the target {} overlap", store::ToString(root.source),
                  store::ToString(context.TargetUrl(other->target)));
    }
  }
}

bool LeadsInCircles(Context& context, const store::Url& link) {
  store::FileSystem& source = context.StoreOf(link);
  const std::string place = Place(source, link.path);
  for (std::string above = link.path; above != "/";) {
    above = std::string(store::ParentOf(above));
    if (Place(source, above).starts_with(place)) return true;
  }
  const std::string target = Place(context.Target(), context.TheJob().target.path);
  return target.starts_with(place) || place.starts_with(target);
}

}  // namespace fulmar::copy
