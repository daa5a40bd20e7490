#pragma once

#include <bit>
#include <cstdint>
#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <memory>
#include <string>

#include "sql/rollups/expressions.h"
#include "table/rollup_parts.h"

namespace fulmar::sql {

namespace rollups {
class Rollup;
}

// A scan of a rollup's groups, or of some of its table's tablets. DuckDB must not take it for one of a whole table.
struct RollupScan {
  // DuckDB copies a plan by serialising it. This gives the scan back by its address, while any plan has it.
  static std::shared_ptr<const RollupScan> At(duckdb::ClientContext& context, uint64_t address);
  uint64_t Address() const { return std::bit_cast<uintptr_t>(this); }

  // Both have the columns that it reads.
  duckdb::TableCatalogEntry* entry = nullptr;
  catalog::Snapshot::Table rows;
  uint64_t row_count = 0;

  // For a query: how a cached plan finds the rows for another snapshot, and what EXPLAIN calls them.
  std::shared_ptr<rollups::Rollup> rollup;
  catalog::TableId table = 0;
  table::Portion portion = table::Portion::kCovered;
  std::string label;
};

// The bind data of such a scan.
duckdb::unique_ptr<duckdb::FunctionData> PlanOf(std::shared_ptr<const RollupScan> scan);

namespace rollups {

// Its expressions read Source::kRollup for a scan of groups, and otherwise Source::kTable.
struct Grouping {
  Expressions filters;
  Expressions keys;
  Expressions calls;
};

// Its columns are the keys, and then the calls.
OperatorPointer PlanGrouping(duckdb::Binder& binder, RollupScan scan, Grouping grouping);

}  // namespace rollups
}  // namespace fulmar::sql
