#include "cluster/pruning.h"

#include <numeric>

#include "catalog/stored_tablets.h"

namespace fulmar::cluster {
namespace {

struct OwnedTablet {
  catalog::TabletId id = 0;
  uint64_t rows = 0;
  Placement::Owners owners;
};

// The same tablets are chosen each time, so that their secondaries have them cached.
std::vector<catalog::TabletId> Balance(std::vector<OwnedTablet>& tablets, size_t server_count, uint64_t least_excess) {
  std::vector<uint64_t> loads(server_count);
  for (const OwnedTablet& tablet : tablets) loads[tablet.owners.primary] += tablet.rows;
  const uint64_t enough = std::reduce(loads.begin(), loads.end()) / server_count + least_excess;
  std::vector<catalog::TabletId> swapped;
  for (OwnedTablet& tablet : tablets) {
    auto& [primary, secondary] = tablet.owners;
    if (loads[primary] <= enough || loads[primary] <= loads[secondary] + tablet.rows) continue;
    loads[primary] -= tablet.rows;
    loads[secondary] += tablet.rows;
    std::swap(primary, secondary);
    swapped.push_back(tablet.id);
  }
  std::ranges::sort(swapped);
  return swapped;
}

// Its partitions are not known without reading it, so any pair may have some.
void AddBufferInBuckets(uint64_t rows, uint32_t server_count, Workload& workload) {
  for (uint32_t primary = 0; primary < server_count; ++primary) {
    for (uint32_t secondary = 0; secondary < server_count; ++secondary) {
      if (primary != secondary) workload[{primary, secondary}] += rows / server_count / (server_count - 1) + 1;
    }
  }
}

}  // namespace

Survivors Prune(const catalog::TableSnapshot& table, std::span<const catalog::Condition> conditions) {
  Survivors survivors;
  for (const catalog::TabletPosition tablet : table.Prune(conditions)) {
    if (tablet < table.StoredTabletCount()) survivors.push_back(table.Origin(tablet).tablet);
  }
  return survivors;
}

Dealt Deal(const catalog::TableSnapshot& table, const Survivors& survivors, const std::vector<Member>& servers,
           uint64_t least_excess) {
  const Placement placement(servers);
  const std::optional<uint32_t> level = BucketLevel(table.Definition());
  std::vector<OwnedTablet> tablets;
  tablets.reserve(survivors.size());
  for (const catalog::TabletId id : survivors) {
    const catalog::TabletPosition tablet = table.Stored()->Find(id).value();
    tablets.push_back({id, table.TabletRows(tablet), placement.Of(PlacementKey(table, tablet, level))});
  }
  Dealt dealt;
  if (!level) dealt.swapped = Balance(tablets, servers.size(), least_excess);
  for (const OwnedTablet& tablet : tablets) dealt.workload[tablet.owners] += tablet.rows;
  const uint64_t buffered = table.BufferEnd() - table.BufferStart();
  if (buffered > 0 && level && servers.size() > 1) {
    AddBufferInBuckets(buffered, static_cast<uint32_t>(servers.size()), dealt.workload);
  } else if (buffered > 0) {
    dealt.workload[OwnersOfBuffer(placement, table)] += buffered;
  }
  return dealt;
}

}  // namespace fulmar::cluster
