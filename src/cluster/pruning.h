#pragma once

#include <map>
#include <string>
#include <vector>

#include "catalog/condition.h"
#include "catalog/snapshot.h"
#include "cluster/placement.h"

// What a root needs to know of a scan to send out its fragments. A metadata server works it out.
namespace fulmar::cluster {

struct PruneRequest {
  static constexpr const char* kCall = "prune";

  JournalPosition position = 0;
  catalog::TableId table = 0;
  std::vector<catalog::Condition> conditions;
};

// The tablets of a table that a scan may have to read. The buffer is not among them.
using Survivors = std::vector<catalog::TabletId>;

Survivors Prune(const catalog::TableSnapshot& table, std::span<const catalog::Condition> conditions);

// The rows that each pair of owners has among those and in the buffer, as a Share with this level deals them out.
using Workload = std::map<Placement::Owners, uint64_t>;
Workload Deal(const catalog::TableSnapshot& table, const Survivors& survivors, size_t server_count,
              const Placement& placement, std::optional<uint32_t> level);

}  // namespace fulmar::cluster
