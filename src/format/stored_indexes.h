#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "format/column_reader.h"
#include "format/index_spec.h"

// What a tablet's footer says of a column's indexes.
namespace fulmar::format {

// Nothing if the column was written without the index.
std::optional<uint64_t> IndexBytes(const ColumnReader& column, const IndexSpec& index);

// Whether the column has each of these indexes, and no other inverted one.
bool IsIndexedAs(const ColumnReader& column, std::span<const IndexSpec> indexes);

}  // namespace fulmar::format
