#include "table/tablet_cutter.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace fulmar::table {

void TabletCutter::Add(RowSlice slice) {
  Partition partition = slice.PartitionOfFirstRow();
  if (partitions_ == 0 || partition != open_.partition) {
    if (++partitions_ > kMaxPartitionsInOneWrite) {
      throw Error(sqlstate::kLimitExceeded,
                  "one statement can write at most {} partitions; partition by a coarser value, and sort by this one",
                  kMaxPartitionsInOneWrite);
    }
    Cut();
    open_.partition = std::move(partition);
  }

  while (slice.Rows() > 0) {
    const RowSlice part{slice.block, slice.begin, slice.begin + RowsThatFit(slice)};
    if (part.Rows() > 0) open_.slices.push_back(part);
    open_.rows += part.Rows();
    open_.bytes += part.Bytes();
    slice.begin = part.end;
    if (slice.Rows() > 0 || open_.rows == max_rows_) Cut();
  }
}

void TabletCutter::Cut() {
  if (open_.rows == 0) return;
  TabletRows next{.number = open_.number + 1, .partition = open_.partition};
  ready_.push_back(std::exchange(open_, std::move(next)));
}

TabletRows TabletCutter::Take() {
  TabletRows tablet = std::move(ready_.front());
  ready_.pop_front();
  return tablet;
}

size_t TabletCutter::RowsThatFit(const RowSlice& slice) const {
  const auto fits = [&](size_t rows) {
    return open_.bytes + RowSlice{slice.block, slice.begin, slice.begin + rows}.Bytes() <= max_bytes_;
  };
  size_t too_many = std::min(slice.Rows(), max_rows_ - open_.rows);
  if (fits(too_many)) return too_many;
  size_t rows = open_.rows == 0 ? 1 : 0;
  while (rows + 1 < too_many) {
    const size_t middle = rows + (too_many - rows) / 2;
    (fits(middle) ? rows : too_many) = middle;
  }
  return rows;
}

}  // namespace fulmar::table
