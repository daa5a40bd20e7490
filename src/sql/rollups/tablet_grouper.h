#pragma once

#include <duckdb/main/connection.hpp>
#include <vector>

#include "catalog/snapshot.h"
#include "sql/rollups/rollup_scan.h"
#include "sql/rollups/shape.h"

namespace fulmar::sql::rollups {

// Computes a rollup's parts, from its table as that was when this was made. It has a connection of its own, past
// admission control. Not thread-safe. Its arguments must outlive it.
class TabletGrouper {
 public:
  // It throws sqlstate::kLimitExceeded for groups that take more than `most_bytes` in memory.
  TabletGrouper(duckdb::DatabaseInstance& database, const Shape& shape, const table::RollupParts& parts,
                catalog::TableId table, size_t most_bytes);

  // Null if it has been dropped. Nothing else may be called then.
  const catalog::Snapshot::Table& Table() const { return table_; }

  // Both give groups in the rollup's order. The second takes parts that have groups, in the order of their ids.
  std::vector<format::Column> Group(catalog::TabletPosition tablet);
  std::vector<format::Column> Merge(std::span<const table::RollupParts::Part> sources);

 private:
  std::vector<format::Column> Compute(RollupScan scan, Grouping grouping);
  OperatorPointer Plan(RollupScan scan, Grouping grouping);
  std::vector<format::Column> Run(OperatorPointer plan);

  const Shape& shape_;
  const table::RollupParts& parts_;
  const size_t most_bytes_;
  duckdb::Connection connection_;
  catalog::Snapshot::Table table_;
};

}  // namespace fulmar::sql::rollups
