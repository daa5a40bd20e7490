#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "catalog/table_snapshot.h"
#include "cluster/pruning.h"
#include "format/value_set.h"

namespace fulmar::sql::distributed {

// All integers, cut where a table's tablets end in its first sort column, and dealt to the owners of those tablets.
// Servers that scan by these ranges read nearly what they would by tablets, and equal keys are never apart. That holds
// for any table that is scanned by them, and saves reading if it is sorted likewise.
struct KeyRanges {
  // Null unless the tablets hardly overlap in that column, which holds signed integers.
  static std::shared_ptr<const KeyRanges> Of(const catalog::TableSnapshot& table, const cluster::Placement& placement);

  // As in a cluster::Share.
  format::ValueSet ValuesOf(uint32_t primary, std::optional<uint32_t> secondary) const;

  catalog::TableId table = 0;
  uint64_t rows = 0;
  // The greatest key of each range but the last. NULL is in the first.
  std::vector<int64_t> ends;
  std::vector<cluster::Placement::Owners> owners;
  cluster::Workload workload;
};

}  // namespace fulmar::sql::distributed
