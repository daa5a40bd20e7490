#include "copy/distcp/snapshot_plan.h"

#include <map>

namespace fulmar::copy::distcp {
namespace {

using Kind = store::SnapshotChange::Kind;
using Renames = std::map<std::string, std::string, std::less<>>;

// The name that `path` gets from the nearest rename of itself or of a folder above it.
std::string Renamed(std::string_view path, const Renames& renames) {
  for (std::string_view above = path; above != "/"; above = store::ParentOf(above)) {
    if (const auto found = renames.find(above); found != renames.end()) {
      return found->second + std::string(path.substr(above.size()));
    }
  }
  return std::string(path);
}

// HDFS names each change as in the older snapshot, and so a new file by the older name of its folder.
SnapshotPlan ReadReport(std::span<const store::SnapshotChange> changes, bool is_reversed) {
  Renames renames;
  for (const store::SnapshotChange& change : changes) {
    if (change.kind == Kind::kRename) renames["/" + change.path] = "/" + change.new_path;
  }
  SnapshotPlan plan;
  for (const auto& [older, newer] : renames) {
    plan.moves.push_back(is_reversed ? SnapshotPlan::Move{newer, older} : SnapshotPlan::Move{older, newer});
  }
  for (const store::SnapshotChange& change : changes) {
    if (change.path.empty()) continue;
    const std::string path = "/" + change.path;
    if (change.kind == Kind::kModify) plan.modified.push_back(is_reversed ? path : Renamed(path, renames));
    if (change.kind == Kind::kDelete) (is_reversed ? plan.created : plan.removed).push_back(path);
    if (change.kind == Kind::kCreate) {
      (is_reversed ? plan.removed : plan.created)
          .push_back(store::JoinPath(Renamed(store::ParentOf(path), renames), store::NameOf(path)));
    }
  }
  return plan;
}

}  // namespace

SnapshotPlan PlanSnapshotChanges(std::span<const store::SnapshotChange> changes, const SnapshotRules& rules) {
  SnapshotPlan plan = ReadReport(changes, rules.is_reversed);
  std::erase_if(plan.removed,
                [&](const std::string& path) { return rules.is_excluded(path) || !rules.is_present(path); });

  // A move that crosses the filters is a removal or a new copy. Either way, the changes inside it no longer count.
  std::map<std::string, bool, std::less<>> is_moved_to;
  std::vector<std::string> copied_whole;
  std::erase_if(plan.moves, [&](const SnapshotPlan::Move& move) {
    const bool has_old = !rules.is_excluded(move.from) && rules.is_present(move.from);
    const bool wants_new = !rules.is_excluded(move.to);
    if (has_old && !wants_new) plan.removed.push_back(move.from);
    if (!has_old && wants_new) copied_whole.push_back(move.to);
    is_moved_to[move.to] = has_old && wants_new;
    return !(has_old && wants_new);
  });
  const auto is_moot = [&](const std::string& path) {
    for (std::string_view above = path; above != "/"; above = store::ParentOf(above)) {
      const auto found = is_moved_to.find(above);
      if (found != is_moved_to.end()) return !found->second || rules.is_excluded(path);
    }
    return rules.is_excluded(path);
  };
  std::erase_if(plan.created, is_moot);
  std::erase_if(plan.modified, is_moot);
  plan.created.insert(plan.created.end(), copied_whole.begin(), copied_whole.end());
  return plan;
}

}  // namespace fulmar::copy::distcp
