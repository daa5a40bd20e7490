#include "copy/distcp/placement.h"

#include <algorithm>
#include <map>

#include "copy/distcp/exit_code.h"

namespace fulmar::copy::distcp {
namespace {

std::vector<Source> FindSources(const Options& options, Files& files) {
  std::vector<store::Url> globs = options.sources;
  if (options.source_list) {
    for (const std::string& line : LinesOf(files.ReadFile(*options.source_list))) {
      globs.push_back(Resolve(line, options.home));
    }
    if (globs.empty()) throw Error(kInvalidInput, "{} names no source", ToString(*options.source_list));
  }
  std::vector<Source> sources;
  for (const store::Url& glob : globs) {
    std::vector<Source> found = ExpandGlob(files, glob);
    if (found.empty()) throw Error(kInvalidInput, "{} doesn't exist", ToString(glob));
    if (IsRaw(glob) != IsRaw(options.target)) {
      throw Error(kInvalidInput, "of {} and {}, both or neither must be under /.reserved/raw", ToString(glob),
                  ToString(options.target));
    }
    std::ranges::move(found, std::back_inserter(sources));
  }
  return sources;
}

// Puts sources side by side in the target folder.
class SharedFolder {
 public:
  SharedFolder(const Options& options, const Filter& filter, Files& files)
      : options_(options), filter_(filter), files_(files) {}

  void Add(Source source) {
    if (!source.IsFolder() || (!options_.Merges() && source.url.path != "/")) {
      const std::string name(store::NameOf(source.url.path));
      Place({std::move(source), "/" + name});
      return;
    }
    for (store::FileStatus& child : files_.ListSources(source.url)) {
      const std::string name = child.name;
      Place({{Under(source.url, name), std::move(child)}, "/" + name});
    }
    if (options_.update_root || !options_.Merges()) Place({.source = std::move(source), .has_contents = false});
  }

  Placement Finish() && { return {.sources = std::move(placed_), .shares_target = true}; }

 private:
  void Place(Placed placed) {
    // An excluded folder still brings what it holds.
    const store::Url& url = placed.source.url;
    if (filter_.Excludes(url) && !(placed.source.IsFolder() && placed.has_contents && BringsAnything(url))) return;
    if (const auto [other, is_new] = claimed_.emplace(placed.path, url); !is_new) {
      throw Error(kDuplicateTarget, "{} and {} would both be copied to {}", ToString(other->second), ToString(url),
                  ToString(Under(options_.target, placed.path)));
    }
    placed_.push_back(std::move(placed));
  }

  bool BringsAnything(const store::Url& folder) {
    return std::ranges::any_of(files_.ListSources(folder), [&](const store::FileStatus& child) {
      const store::Url url = Under(folder, child.name);
      return !filter_.Excludes(url) || (child.kind == store::FileKind::kFolder && BringsAnything(url));
    });
  }

  const Options& options_;
  const Filter& filter_;
  Files& files_;
  std::vector<Placed> placed_;
  std::map<std::string, store::Url> claimed_;
};

}  // namespace

Placement PlaceSources(const Options& options, const std::optional<store::FileStatus>& target, const Filter& filter,
                       Files& files) {
  std::vector<Source> sources = FindSources(options, files);
  const bool is_alone = sources.size() == 1;
  const bool is_folder = sources.front().IsFolder();
  const bool is_onto_file = target && target->kind != store::FileKind::kFolder;
  if (is_onto_file && (!is_alone || is_folder)) {
    throw Error(kInvalidInput, "{} is a file, so the source must be one file", ToString(options.target));
  }
  if (target && options.is_atomic) {
    throw Error(kInvalidInput, "-atomic needs a new target, but {} exists", ToString(options.target));
  }
  if (is_alone && (!target || is_onto_file || (is_folder && options.Merges()))) {
    const bool has_attributes = !is_folder || !options.Merges() || options.update_root;
    return {.sources = {{.source = std::move(sources.front()), .has_attributes = has_attributes}},
            .replaces_file = is_onto_file};
  }
  SharedFolder folder(options, filter, files);
  for (Source& source : sources) folder.Add(std::move(source));
  return std::move(folder).Finish();
}

void ApplyFilter(const Filter& filter, Placement& placement) {
  std::vector<Placed> kept;
  for (Placed& placed : placement.sources) {
    if (filter.Excludes(placed.source.url)) {
      if (!placed.source.IsFolder() || !placed.has_contents) continue;
      placed.has_attributes = false;
    }
    kept.push_back(std::move(placed));
  }
  placement.sources = std::move(kept);
}

}  // namespace fulmar::copy::distcp
