#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "catalog/table_definition.h"
#include "format/block.h"
#include "format/column.h"
#include "format/key_index.h"
#include "format/summary.h"

namespace fulmar::format {
class TabletReader;
}

namespace fulmar::catalog {

// Consecutive rows of a table's buffer, in the order in which they were written. Immutable and thread-safe.
class BufferSegment {
 public:
  // Takes one column, of one or more rows, for each of the definition's.
  BufferSegment(std::shared_ptr<const TableDefinition> definition, std::vector<format::Column> columns);
  // Joins segments that have one definition.
  explicit BufferSegment(std::span<const BufferSegment* const> parts);

  std::shared_ptr<const BufferSegment> Slice(format::RowRange rows) const;

  // No other segment of this process has the same, even after this one has gone.
  uint64_t Serial() const { return serial_; }
  // The table as it was when the rows were written.
  const TableDefinition& Definition() const { return *definition_; }
  const std::shared_ptr<const TableDefinition>& SharedDefinition() const { return definition_; }
  const std::vector<format::Column>& Columns() const { return columns_; }
  // Null for a column that was added later. Every row then has its backfill.
  const format::Column* Column(format::ColumnId id) const;
  // Appends the listed rows, which ascend, of one of the table's columns, even one that was added later.
  void ReadRows(const ColumnDefinition& column, std::span<const uint32_t> rows, format::Column& out) const;
  size_t Rows() const { return columns_.front().Rows(); }
  // With its index and its encoded form, whether or not they have been made.
  size_t MemoryBytes() const { return memory_bytes_; }
  // Has the bounds, the NULLs and the longest values, and nothing about storage.
  const format::TabletSummary& Summary() const { return summary_; }

  // The columns of the primary key, and its index, which gives the last row that has a key.
  const format::KeyColumns& Key() const { return key_; }
  const format::KeyIndex& Index() const { return index_; }

  // The rows as a tablet in memory, made on first use, since many segments are merged or flushed before any scan.
  const std::shared_ptr<const format::TabletReader>& Encoded() const;

 private:
  void Complete();

  uint64_t serial_ = 0;
  std::shared_ptr<const TableDefinition> definition_;
  std::vector<format::Column> columns_;
  size_t memory_bytes_ = 0;
  format::TabletSummary summary_;
  format::KeyColumns key_;
  format::KeyIndex index_;
  mutable std::mutex encoding_mutex_;
  mutable std::shared_ptr<const format::TabletReader> encoded_;
};

}  // namespace fulmar::catalog
