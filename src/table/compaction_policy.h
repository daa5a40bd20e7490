#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "catalog/table_snapshot.h"
#include "table/row_block.h"

// Decides which tablets to rewrite. It does no I/O and keeps no state.
namespace fulmar::table {

// A row's values in the columns of the sort key; nothing stands for NULL.
using SortKey = std::vector<std::optional<format::Key>>;

// What is worth knowing about a tablet's file, whichever of its rows are dead.
struct TabletShape {
  // An estimate of Column::MemoryBytes for all its rows.
  size_t decoded_bytes = 0;
  // False when it was written before the table got its sort key.
  bool is_sorted = true;
  // False when the table has gained or lost an index since it was written.
  bool has_table_indexes = true;
  // Of its first and last rows. Empty when it or its table is not sorted.
  SortKey first;
  SortKey last;
};

struct Candidate {
  catalog::TabletPosition position = 0;
  uint64_t rows = 0;
  uint64_t live_rows = 0;
  // May be null when no row is live.
  const TabletShape* shape = nullptr;
};

enum class Effort : uint8_t {
  // Only what is worth its cost while writes go on.
  kBackground,
  // Every merge that leaves fewer tablets or less overlap.
  kMergeAll,
  // Every tablet that has a dead row.
  kPurgeAll,
};

struct CompactionLimits {
  uint64_t tablet_rows = 0;
  size_t memory_bytes = 0;
};

// The positions, ascending, of the tablets of one rewrite.
using CompactionJob = std::vector<catalog::TabletPosition>;

// The next rewrites for the tablets of one partition, no two of which share a tablet. Ask again once they are done.
std::vector<CompactionJob> PlanCompaction(std::span<const Candidate> tablets, CompactionLimits limits, Effort effort);

}  // namespace fulmar::table
