#include "catalog/summarize.h"

#include <algorithm>

#include "format/block.h"
#include "format/column_writer.h"
#include "format/hash.h"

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

}  // namespace

ColumnSummary Summarize(const format::Column& column) {
  ColumnSummary summary{.null_count = column.nulls.size() - std::ranges::count(column.nulls, 0)};
  for (const format::Column& child : column.children) summary.children.push_back(Summarize(child));
  if (column.kind == Kind::kList || column.kind == Kind::kStruct || summary.null_count == column.Rows()) return summary;
  (column.kind == Kind::kBytes ? SummarizeText : SummarizeNumbers)(column, summary);
  summary.has_bounds = true;
  return summary;
}

void Widen(ColumnSummary& summary, const ColumnSummary& other) {
  summary.null_count += other.null_count;
  for (size_t i = 0; i < other.children.size(); ++i) Widen(summary.children[i], other.children[i]);
  if (!other.has_bounds) return;
  if (!summary.has_bounds || other.minimum < summary.minimum) summary.minimum = other.minimum;
  if (!summary.has_bounds || other.maximum > summary.maximum) summary.maximum = other.maximum;
  summary.has_bounds = true;
  summary.longest_value_bytes = std::max(summary.longest_value_bytes, other.longest_value_bytes);
  summary.distinct.Merge(other.distinct);
}

}  // namespace fulmar::catalog
