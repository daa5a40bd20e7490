#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "table/bulk_writer.h"

namespace fulmar::sql {

// A write with fewer rows than this, and than one tablet of its table, goes to the log and the buffer.
uint64_t FewestBulkRows(const catalog::TableDefinition& table);

// Stands before a BulkWriter, and keeps a statement's rows from it until they are too many for the buffer. Thread-safe.
class HeldRows {
 public:
  HeldRows(table::BulkWriter& writer, uint64_t fewest_bulk_rows) : writer_(writer), rows_to_go_(fewest_bulk_rows) {}

  // As in BulkWriter.
  size_t Add(uint64_t batch, table::RowBlock block);
  size_t CompleteBatchesBefore(uint64_t batch);

  // Once all rows are added: their columns, in order. None if the writer has them, or there are no rows.
  std::vector<format::Column> Take();

 private:
  static constexpr size_t kMostBytes = size_t{4} << 20;

  table::BulkWriter& writer_;
  std::mutex mutex_;
  // Zero once the writer has the rows.
  uint64_t rows_to_go_;
  size_t bytes_ = 0;
  uint64_t first_open_batch_ = 0;
  std::multimap<uint64_t, table::RowBlock> blocks_;
};

}  // namespace fulmar::sql
