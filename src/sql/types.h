#pragma once

#include <duckdb/common/types/value.hpp>
#include <duckdb/common/types/vector.hpp>

#include "format/column.h"
#include "format/value_set.h"

// How SQL values become the integers, reals and byte strings that tablets hold.
namespace fulmar::sql {

// A column with no rows, in the shape that holds `type`. Throws for a type that tablets can't hold.
format::Column EmptyColumn(const duckdb::LogicalType& type);

// Appends rows [begin, end) of a vector of any form.
void AppendVector(const duckdb::Vector& source, size_t begin, size_t end, format::Column& target);

// Whether Keys of this type are equal and ordered exactly as SQL has its values. False for nested types, intervals,
// times with a zone and collated text.
bool HasOrderedKeys(const duckdb::LogicalType& type);

// For a value that is not NULL, of a type that HasOrderedKeys.
format::Key ToKey(const duckdb::Value& value);
duckdb::Value FromKey(const format::Key& key, const duckdb::LogicalType& type);

}  // namespace fulmar::sql
