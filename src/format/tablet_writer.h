#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/column.h"
#include "format/encoding.h"
#include "format/index_spec.h"
#include "format/summary.h"

namespace fulmar::format {

// Loads cut tablets at whichever of these comes first. The bytes are those of Column::MemoryBytes.
inline constexpr size_t kDefaultTabletRows = size_t{1} << 19;
inline constexpr size_t kDefaultTabletBytes = size_t{128} << 20;
// The most rows in a tablet, and the most elements or bytes in one of its columns.
inline constexpr size_t kMaxTabletValues = (size_t{1} << 31) - 1;

struct Field {
  ColumnId id = 0;
  std::string name;
  std::string sql_type;
  bool has_bloom_filter = false;
  std::vector<IndexSpec> indexes;
};

struct TabletLayout {
  std::vector<Field> fields;
  // The rows are in the ascending Key order of these columns, NULLs last. The writer records only as many of them
  // as it finds to be so, which lets readers search without trusting the caller.
  std::vector<ColumnId> sort_key;
  // Used for each column that it can represent; the others choose for themselves.
  std::optional<Encoding> forced_encoding;
};

struct EncodedTablet {
  std::string bytes;
  TabletSummary summary;
};

// Encodes one column for each field, all of one length above zero, on the calling thread. Does no I/O. Each column's
// memory is released as soon as it is encoded.
EncodedTablet EncodeTablet(const TabletLayout& layout, std::vector<Column> columns);

}  // namespace fulmar::format
