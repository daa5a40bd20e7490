#pragma once

#include <cstdint>
#include <span>

#include "format/column.h"
#include "format/column_reader.h"

namespace fulmar::format {

// Appends the listed rows, which ascend, to a column of the same shape. Throws on a damaged page.
void DecodeRows(const ColumnReader& column, std::span<const uint32_t> rows, Column& out);

}  // namespace fulmar::format
