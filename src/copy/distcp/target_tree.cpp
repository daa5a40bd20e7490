#include "copy/distcp/target_tree.h"

#include <set>

#include "copy/distcp/exit_code.h"

namespace fulmar::copy::distcp {
namespace {

// Returns whether all of it went.
bool RemoveUnlessKept(const store::Url& url, store::FileKind kind, const Filter& keep, Files& files) {
  bool is_free = !keep.Matches(url);
  if (kind == store::FileKind::kFolder && keep.HasPatterns()) {
    for (const store::FileStatus& entry : files.List(url)) {
      is_free &= RemoveUnlessKept(Under(url, entry.name), entry.kind, keep, files);
    }
  }
  if (is_free) files.Remove(url, kind);
  return is_free;
}

void ListInto(const store::Url& folder, const std::string& path, const Filter& filter, Files& files, Listing& listing) {
  for (store::FileStatus& status : files.List(folder)) {
    const std::string entry_path = path + "/" + status.name;
    Source entry{Under(folder, status.name), std::move(status)};
    if (entry.IsFolder()) ListInto(entry.url, entry_path, filter, files, listing);
    if (!filter.Excludes(entry.url)) listing[entry_path] = std::move(entry);
  }
}

}  // namespace

void CheckSourcesOutside(const Placement& placement, const store::Url& target, Files& files) {
  const std::string place = files.Of(target).Canonical(target.path);
  const std::string inside = place.ends_with('/') ? place : place + "/";
  for (const Placed& placed : placement.sources) {
    const store::Url& url = placed.source.url;
    const std::string source = files.Of(url).Canonical(url.path);
    const bool is_snapshot = files.Of(url).Can().has_blocks && source.starts_with(inside + ".snapshot/");
    if (source.starts_with(inside) && !is_snapshot) {
      throw Error(kInvalidInput, "-delete would remove the source {}, which is in the target", ToString(url));
    }
  }
}

void RemoveUnplaced(const Placement& placement, const store::Url& target, const Filter& keep, Files& files) {
  if (!files.Stat(target)) return;
  std::set<std::string_view> paths;
  for (const Placed& placed : placement.sources) paths.insert(placed.path);
  for (const store::FileStatus& entry : files.List(target)) {
    if (!paths.contains("/" + entry.name)) RemoveUnlessKept(Under(target, entry.name), entry.kind, keep, files);
  }
  files.Of(target).Sync(target.path);
}

Listing ListTarget(const store::Url& target, const Filter& filter, Files& files) {
  Listing listing;
  const auto status = files.Stat(target);
  if (status && status->kind == store::FileKind::kFolder) {
    ListInto(target, "", filter, files, listing);
  } else if (status) {
    listing[""] = {target, *status};
  }
  return listing;
}

}  // namespace fulmar::copy::distcp
