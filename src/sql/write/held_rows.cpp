#include "sql/write/held_rows.h"

#include <algorithm>
#include <utility>

namespace fulmar::sql {

uint64_t FewestBulkRows(const catalog::TableDefinition& table) { return std::min<uint64_t>(table.tablet_rows, 65'536); }

size_t HeldRows::Add(uint64_t batch, table::RowBlock block) {
  std::unique_lock lock(mutex_);
  if (rows_to_go_ == 0) {
    lock.unlock();
    return writer_.Add(batch, std::move(block));
  }
  bytes_ += format::MemoryBytes(block.columns);
  rows_to_go_ -= bytes_ > kMostBytes ? rows_to_go_ : std::min<uint64_t>(rows_to_go_, block.Rows());
  blocks_.emplace(batch, std::move(block));
  if (rows_to_go_ != 0) return 0;

  size_t tablets = 0;
  for (auto& [number, held] : std::exchange(blocks_, {})) tablets += writer_.Add(number, std::move(held));
  return tablets + writer_.CompleteBatchesBefore(first_open_batch_);
}

size_t HeldRows::CompleteBatchesBefore(uint64_t batch) {
  const std::scoped_lock lock(mutex_);
  first_open_batch_ = std::max(first_open_batch_, batch);
  return rows_to_go_ == 0 ? writer_.CompleteBatchesBefore(batch) : 0;
}

std::vector<format::Column> HeldRows::Take() {
  const std::scoped_lock lock(mutex_);
  std::vector<format::Column> columns;
  for (const auto& [number, block] : std::exchange(blocks_, {})) {
    format::AppendRows(block.columns, columns);
  }
  return columns;
}

}  // namespace fulmar::sql
