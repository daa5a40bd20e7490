#include "catalog/buffer_segment.h"

#include <algorithm>
#include <atomic>

#include "catalog/summarize.h"
#include "catalog/zone.h"
#include "format/tablet_reader.h"
#include "format/tablet_writer.h"

namespace fulmar::catalog {

BufferSegment::BufferSegment(std::shared_ptr<const TableDefinition> definition, std::vector<format::Column> columns)
    : definition_(std::move(definition)), columns_(std::move(columns)), summary_{.rows = Rows()} {
  summary_.columns.reserve(columns_.size());
  for (size_t position = 0; position < columns_.size(); ++position) {
    summary_.columns.push_back(Summarize(columns_[position]));
    summary_.columns.back().id = definition_->columns[position].id;
  }
  Complete();
}

BufferSegment::BufferSegment(std::span<const BufferSegment* const> parts)
    : definition_(parts.front()->definition_), summary_(parts.front()->summary_) {
  for (const BufferSegment* part : parts.subspan(1)) summary_.rows += part->Rows();
  for (size_t position = 0; position < summary_.columns.size(); ++position) {
    format::Column& column = columns_.emplace_back(parts.front()->columns_[position].EmptyCopy());
    size_t text_bytes = 0;
    for (const BufferSegment* part : parts) text_bytes += part->columns_[position].bytes.size();
    column.values.reserve(summary_.rows);
    column.bytes.reserve(text_bytes);
    for (const BufferSegment* part : parts) {
      column.Append(part->columns_[position], 0, part->Rows());
      if (part != parts.front()) Widen(summary_.columns[position], part->summary_.columns[position]);
    }
  }
  Complete();
}

void BufferSegment::Complete() {
  static std::atomic<uint64_t> made = 0;
  serial_ = made.fetch_add(1, std::memory_order_relaxed);
  for (const format::Column& column : columns_) memory_bytes_ += 2 * column.MemoryBytes();
  if (definition_->primary_key.empty()) return;
  memory_bytes_ += Rows() * format::KeyIndex::kBytesPerRow;
  key_ = definition_->KeyOf(columns_);
  index_ = format::KeyIndex(Rows());
  index_.PutAll(key_, 0,
                [&](uint32_t row, uint32_t other) { return format::KeyRow{key_, row} == format::KeyRow{key_, other}; });
}

const format::Column* BufferSegment::Column(format::ColumnId id) const {
  const format::ColumnSummary* summary = FindSummary(summary_, id);
  return summary == nullptr ? nullptr : &columns_[summary - summary_.columns.data()];
}

void BufferSegment::ReadRows(const ColumnDefinition& column, std::span<const uint32_t> rows,
                             format::Column& out) const {
  const format::Column* values = Column(column.id);
  if (values == nullptr) return out.Append(column.backfill, std::vector<uint32_t>(rows.size(), 0));
  if (rows.size() == values->Rows()) return out.Append(*values, 0, rows.size());
  out.Append(*values, rows);
}

std::shared_ptr<const BufferSegment> BufferSegment::Slice(format::RowRange rows) const {
  std::vector<format::Column> columns;
  for (const format::Column& column : columns_)
    columns.emplace_back(column.EmptyCopy()).Append(column, rows.begin, rows.end);
  return std::make_shared<const BufferSegment>(definition_, std::move(columns));
}

const std::shared_ptr<const format::TabletReader>& BufferSegment::Encoded() const {
  const std::scoped_lock lock(encoding_mutex_);
  if (encoded_ == nullptr) {
    // A segment is too short-lived to repay an index.
    format::TabletLayout layout = definition_->Layout();
    for (format::Field& field : layout.fields) field.indexes.clear();
    encoded_ = std::make_shared<const format::TabletReader>(
        "in the buffer of " + definition_->name, SharedBytes::Own(format::EncodeTablet(layout, columns_).bytes));
  }
  return encoded_;
}

}  // namespace fulmar::catalog
