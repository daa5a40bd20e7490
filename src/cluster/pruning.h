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

// The rows that each pair of owners has.
using Workload = std::map<Placement::Owners, uint64_t>;

struct Dealt {
  Workload workload;
  // As in a Share.
  std::vector<catalog::TabletId> swapped;
};

// Deals out those tablets and the buffer, by the table's BucketLevel. Hashing gives some servers more than others, so
// one that has over `least_excess` rows too many leaves some tablets to their secondaries, unless there are buckets.
Dealt Deal(const catalog::TableSnapshot& table, const Survivors& survivors, const std::vector<Member>& servers,
           uint64_t least_excess);

}  // namespace fulmar::cluster
