#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "catalog/table_definition.h"
#include "format/summary.h"

namespace fulmar::catalog {

// A Key whose bytes something else owns.
using KeyView = std::variant<int64_t, std::string_view>;

KeyView ViewOf(const format::Key& key);
format::Key OwnedKey(const KeyView& key);

// What is known about the values that one tablet has in one column or partition level. It borrows from its source.
struct Zone {
  static Zone OfColumn(const format::ColumnSummary& column, uint64_t rows);
  static Zone OfPartition(const std::optional<format::Key>& value);
  // For a tablet that was written before the column was added.
  static Zone OfBackfill(const ColumnDefinition& column);

  bool has_nulls = false;
  bool has_values = false;
  // Values without bounds, such as lists, may be anything.
  bool has_bounds = false;
  KeyView minimum;
  KeyView maximum;
};

// Null when the tablet was written before the column was added.
const format::ColumnSummary* FindSummary(const format::TabletSummary& tablet, format::ColumnId column);

}  // namespace fulmar::catalog
