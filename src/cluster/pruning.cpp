#include "cluster/pruning.h"

#include "catalog/stored_tablets.h"

namespace fulmar::cluster {

Survivors Prune(const catalog::TableSnapshot& table, std::span<const catalog::Condition> conditions) {
  Survivors survivors;
  for (const catalog::TabletPosition tablet : table.Prune(conditions)) {
    if (tablet < table.StoredTabletCount()) survivors.push_back(table.Origin(tablet).tablet);
  }
  return survivors;
}

Workload Deal(const catalog::TableSnapshot& table, const Survivors& survivors, size_t server_count,
              const Placement& placement, std::optional<uint32_t> level) {
  Workload workload;
  for (const catalog::TabletId id : survivors) {
    const catalog::TabletPosition tablet = table.Stored()->Find(id).value();
    workload[placement.Of(PlacementKey(table, tablet, level))] += table.TabletRows(tablet);
  }
  const uint64_t buffered = table.BufferEnd() - table.BufferStart();
  if (buffered == 0) return workload;
  if (!level || server_count == 1) {
    workload[OwnersOfBuffer(placement, table)] += buffered;
    return workload;
  }
  // Its partitions are not known without reading it, so any pair may have some.
  for (uint32_t primary = 0; primary < server_count; ++primary) {
    for (uint32_t secondary = 0; secondary < server_count; ++secondary) {
      if (primary != secondary) workload[{primary, secondary}] += buffered / (server_count * (server_count - 1)) + 1;
    }
  }
  return workload;
}

}  // namespace fulmar::cluster
