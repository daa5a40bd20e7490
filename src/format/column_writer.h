#pragma once

#include <optional>
#include <span>

#include "format/column.h"
#include "format/container.h"
#include "format/encoding.h"
#include "format/index_spec.h"
#include "format/summary.h"

namespace fulmar::format {

struct ColumnOptions {
  std::optional<Encoding> forced_encoding;
  bool has_bloom_filter = false;
  // Not for a column that is repeated.
  std::span<const IndexSpec> indexes;
  // The column is written as if its rows were repeated this many times, without repeating its text in memory.
  size_t repeats = 1;
};

// Gives a summary the bounds of text that lies between these two.
void SetTextBounds(std::string_view least, std::string_view greatest, ColumnSummary& summary);

// Writes a column for ColumnReader. The summary lacks only its id.
ColumnSummary WriteColumn(Column column, const ColumnOptions& options, ContainerWriter& writer);

}  // namespace fulmar::format
