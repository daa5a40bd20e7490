#pragma once

#include <deque>
#include <vector>

#include "table/row_block.h"

namespace fulmar::table {

// Each partition takes a file and a catalog record of its own, so a write with more than this is taken for a mistake.
inline constexpr size_t kMaxPartitionsInOneWrite = 100'000;

// The rows of one tablet, not yet encoded.
struct TabletRows {
  // The tablet's place among those of its write, from 0.
  size_t number = 0;
  Partition partition;
  std::vector<RowSlice> slices;
  size_t rows = 0;
  size_t bytes = 0;
};

// Cuts a stream of rows into tablets, wherever the partition changes or a tablet is full. Copies no rows, and has one
// tablet open at a time. A single row above `max_bytes` gets a tablet of its own. Not thread-safe.
class TabletCutter {
 public:
  TabletCutter(size_t max_rows, size_t max_bytes) : max_rows_(max_rows), max_bytes_(max_bytes) {}

  // The slice's rows are all of one partition, and follow those added before.
  void Add(RowSlice slice);
  // Closes the open tablet, if it has rows.
  void Cut();

  // How many tablets have been closed, and how many of those have not been taken.
  size_t Closed() const { return open_.number; }
  size_t Ready() const { return ready_.size(); }
  // The oldest closed tablet. There must be one.
  TabletRows Take();

 private:
  size_t RowsThatFit(const RowSlice& slice) const;

  size_t max_rows_;
  size_t max_bytes_;
  size_t partitions_ = 0;
  TabletRows open_;
  std::deque<TabletRows> ready_;
};

}  // namespace fulmar::table
