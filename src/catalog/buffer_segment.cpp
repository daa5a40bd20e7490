#include "catalog/buffer_segment.h"

#include <algorithm>

#include "catalog/zone.h"
#include "format/column_writer.h"
#include "format/tablet_reader.h"
#include "format/tablet_writer.h"

namespace fulmar::catalog {
namespace {

using format::ColumnSummary;
using format::Kind;

void SummarizeNumbers(const format::Column& column, ColumnSummary& summary) {
  format::Interval range;
  for (size_t row = 0; row < column.Rows(); ++row) {
    if (column.IsNull(row)) continue;
    const int64_t key = column.NumberKey(row);
    range.Include({key, key});
    summary.distinct.Add(format::HashInteger(key));
  }
  summary.minimum = range.low;
  summary.maximum = range.high;
}

void SummarizeText(const format::Column& column, ColumnSummary& summary) {
  std::optional<std::string_view> least;
  std::string_view greatest;
  for (size_t row = 0; row < column.Rows(); ++row) {
    if (column.IsNull(row)) continue;
    const std::string_view text = column.Bytes(row);
    least = std::min(least.value_or(text), text);
    greatest = std::max(greatest, text);
    summary.longest_value_bytes = std::max<uint64_t>(summary.longest_value_bytes, text.size());
    summary.distinct.Add(format::HashBytes(text));
  }
  format::SetTextBounds(least.value_or(""), greatest, summary);
}

ColumnSummary Summarize(format::ColumnId id, const format::Column& column) {
  ColumnSummary summary{.id = id, .null_count = column.nulls.size() - std::ranges::count(column.nulls, 0)};
  if (column.kind == Kind::kList || column.kind == Kind::kStruct || summary.null_count == column.Rows()) return summary;
  (column.kind == Kind::kBytes ? SummarizeText : SummarizeNumbers)(column, summary);
  summary.has_bounds = true;
  return summary;
}

void Widen(ColumnSummary& summary, const ColumnSummary& other) {
  summary.null_count += other.null_count;
  if (!other.has_bounds) return;
  if (!summary.has_bounds || other.minimum < summary.minimum) summary.minimum = other.minimum;
  if (!summary.has_bounds || other.maximum > summary.maximum) summary.maximum = other.maximum;
  summary.has_bounds = true;
  summary.longest_value_bytes = std::max(summary.longest_value_bytes, other.longest_value_bytes);
  summary.distinct.Merge(other.distinct);
}

}  // namespace

BufferSegment::BufferSegment(std::shared_ptr<const TableDefinition> definition, std::vector<format::Column> columns)
    : definition_(std::move(definition)), columns_(std::move(columns)), summary_{.rows = Rows()} {
  summary_.columns.reserve(columns_.size());
  for (size_t position = 0; position < columns_.size(); ++position) {
    summary_.columns.push_back(Summarize(definition_->columns[position].id, columns_[position]));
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

std::shared_ptr<const BufferSegment> BufferSegment::Slice(format::RowRange rows) const {
  std::vector<format::Column> columns;
  for (const format::Column& column : columns_)
    columns.emplace_back(column.EmptyCopy()).Append(column, rows.begin, rows.end);
  return std::make_shared<const BufferSegment>(definition_, std::move(columns));
}

const std::shared_ptr<const format::TabletReader>& BufferSegment::Encoded() const {
  const std::scoped_lock lock(encoding_mutex_);
  if (encoded_ == nullptr) {
    encoded_ = std::make_shared<const format::TabletReader>(
        "in the buffer of " + definition_->name,
        SharedBytes::Own(format::EncodeTablet(definition_->Layout(), columns_).bytes));
  }
  return encoded_;
}

}  // namespace fulmar::catalog
