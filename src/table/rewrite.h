#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "catalog/table_snapshot.h"
#include "format/tablet_writer.h"
#include "table/row_block.h"

namespace fulmar::table {

// Works out each partition level for rows that have all of the table's columns. Called from any thread.
using Partitioner = std::function<std::vector<format::Column>(const std::shared_ptr<const catalog::TableDefinition>&,
                                                              const std::vector<format::Column>&)>;

// Called after each few milliseconds of background work. It sleeps to slow the work down, and throws to stop it.
using Pace = std::function<void()>;

// What Rewrite needs for live rows that have this Column::MemoryBytes: the rows, a sorted copy, their order and places.
constexpr size_t MemoryToRewrite(size_t rows, size_t bytes) { return 2 * bytes + 32 * rows; }

// Overlapping tablets can be merged only if several fit in a compaction's memory, so they are cut for this many to.
inline constexpr size_t kTabletsInCompaction = 6;

struct RewriteTools {
  Partitioner partition;
  // Makes a tablet durable.
  std::function<catalog::TabletRecord(format::EncodedTablet, Partition)> store;
  Pace pace = [] {};
  // The most MemoryToRewrite of one new tablet.
  size_t tablet_memory = SIZE_MAX;
};

struct Rewritten {
  static constexpr uint32_t kDropped = ~uint32_t{0};

  std::vector<catalog::TabletRecord> tablets;
  // For each row of each source: its number among the rows of all of `tablets`, or kDropped if it was dead.
  std::vector<std::vector<uint32_t>> places;
};

// Ascending.
std::vector<uint32_t> LiveRowNumbers(const catalog::TableSnapshot& table, catalog::TabletPosition source);

// Stores the live rows of some positions of a table, which may be segments of its buffer, as new tablets: partitioned,
// sorted and cut as its definition says. Rows that tie keep their order. It runs on the calling thread and holds all
// the rows in memory, so the caller bounds them.
Rewritten Rewrite(const catalog::TableSnapshot& table, std::span<const catalog::TabletPosition> sources,
                  const RewriteTools& tools);

}  // namespace fulmar::table
