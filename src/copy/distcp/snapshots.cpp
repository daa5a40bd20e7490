#include "copy/distcp/snapshots.h"

#include <algorithm>
#include <random>
#include <set>

#include "copy/distcp/exit_code.h"

namespace fulmar::copy::distcp {
namespace {

constexpr std::string_view kLive = ".";

std::string StoredName(const std::string& snapshot) { return snapshot == kLive ? "" : snapshot; }

store::Url SnapshotOf(const store::Url& folder, const std::string& snapshot) {
  return snapshot == kLive ? folder : Under(folder, ".snapshot/" + snapshot);
}

// Adds `source` with all that is in it, but for `holes`, which get to the target in another way.
void PlaceAround(const std::set<std::string>& holes, const Source& source, const std::string& path, Files& files,
                 std::vector<Placed>& placed) {
  const auto next = holes.lower_bound(path + "/");
  const bool is_whole = next == holes.end() || !store::IsWithin(*next, path);
  placed.push_back({.source = source, .path = path, .has_contents = is_whole});
  if (is_whole) return;
  for (store::FileStatus& child : files.ListSources(source.url)) {
    const std::string child_path = store::JoinPath(path, child.name);
    if (holes.contains(child_path)) continue;
    PlaceAround(holes, {Under(source.url, child.name), std::move(child)}, child_path, files, placed);
  }
}

}  // namespace

SnapshotSync::SnapshotSync(const Options& options, const Filter& filter, Files& files)
    : options_(options), files_(files) {
  if (options.sources.size() != 1) throw Error(sqlstate::kUnsupported, "-diff and -rdiff need exactly one source");
  for (const store::Url& url : {options.sources.front(), options.target}) {
    if (!files.Of(url).Can().has_blocks) throw Error(sqlstate::kUnsupported, "{} has no snapshots", ToString(url));
  }
  const auto& [older, newer, is_reversed] = *options.snapshots;
  const std::string& current = is_reversed ? newer : older;
  if (!files.Of(options.target).CompareSnapshots(options.target.path, StoredName(current), "").empty()) {
    throw Error(sqlstate::kWrongState, "{} has changed since its snapshot {}", ToString(options.target), current);
  }

  const store::Url& compared = is_reversed ? options.target : options.sources.front();
  if (TimeOf(compared, older) > TimeOf(compared, newer)) {
    throw Error(sqlstate::kWrongState, "the snapshot {} of {} must be newer than {}", newer, ToString(compared), older);
  }
  source_ = SnapshotOf(options.sources.front(), is_reversed ? older : newer);
  if (!files.Stat(source_)) throw Error(kInvalidInput, "{} doesn't exist", ToString(source_));

  plan_ = PlanSnapshotChanges(
      files.Of(compared).CompareSnapshots(compared.path, StoredName(older), StoredName(newer)),
      {.is_reversed = is_reversed,
       .is_excluded = [&](const std::string& path) { return filter.Matches(path); },
       .is_present = [&](const std::string& path) { return files.Stat(Under(options.target, path)).has_value(); }});
}

int64_t SnapshotSync::TimeOf(const store::Url& folder, const std::string& snapshot) const {
  if (snapshot == kLive) return INT64_MAX;
  const auto status = files_.Stat(SnapshotOf(folder, snapshot));
  if (!status) throw Error(kInvalidInput, "{} has no snapshot {}", ToString(folder), snapshot);
  return status->attributes.modified_ns.value_or(0);
}

Source SnapshotSync::Find(const std::string& path) const {
  const store::Url url = Under(source_, path);
  auto status = files_.Stat(url);
  if (!status) throw Error(sqlstate::kUndefinedFile, "{} doesn't exist", ToString(url));
  return {url, std::move(*status)};
}

Placement SnapshotSync::Place() const {
  std::set<std::string> holes(plan_.created.begin(), plan_.created.end());
  for (const SnapshotPlan::Move& move : plan_.moves) holes.insert(move.to);
  Placement placement;
  for (const std::string& path : plan_.created) PlaceAround(holes, Find(path), path, files_, placement.sources);
  for (const std::string& path : plan_.modified) {
    placement.sources.push_back({.source = Find(path), .path = path, .has_contents = false});
  }
  return placement;
}

// Everything goes to a holding folder first, deepest first, and then to its place, outermost first. So renames may
// form cycles, and may lead out of a folder that is itself renamed or deleted.
void SnapshotSync::RenameAndDelete() const {
  std::vector<SnapshotPlan::Move> moves = plan_.moves;
  for (const std::string& path : plan_.removed) moves.push_back({.from = path});
  if (moves.empty()) return;

  store::FileSystem& target = files_.Of(options_.target);
  const auto in_target = [&](std::string_view path) { return Under(options_.target, path).path; };
  const std::string holding = in_target(fmt::format(".distcp.diff.tmp{}", std::random_device()()));
  target.MakeFolder(holding);
  try {
    std::ranges::sort(moves, std::greater(), &SnapshotPlan::Move::from);
    for (size_t index = 0; index < moves.size(); ++index) {
      const std::string held = store::JoinPath(holding, std::to_string(index));
      target.Rename(in_target(std::exchange(moves[index].from, held)), held);
    }
    std::ranges::sort(moves, std::less(), &SnapshotPlan::Move::to);
    for (const auto& [held, path] : moves) {
      if (path.empty()) continue;
      target.MakeFolder(in_target(store::ParentOf(path)));
      target.Rename(held, in_target(path));
    }
  } catch (const Error& error) {
    throw Error(error.State(), "{}; the files that were being moved are in {}", error.what(),
                ToString(WithPath(options_.target, holding)));
  }
  target.RemoveFolder(holding);
}

}  // namespace fulmar::copy::distcp
