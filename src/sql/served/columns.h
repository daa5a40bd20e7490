#pragma once

#include <duckdb/common/types/value.hpp>
#include <duckdb/common/types/vector.hpp>
#include <string_view>

#include "format/block.h"
#include "format/column.h"

// Single values in the columns of a run, none of which is nested.
namespace fulmar::sql::served {

// Declines a type that is nested, or that tablets can't hold.
format::Kind KindOf(const duckdb::LogicalType& type);

// Whether the type's values are integers that are stored as themselves.
bool IsPlainInteger(const duckdb::LogicalType& type);

inline void AppendNumber(format::Column& column, int64_t stored) {
  column.values.push_back(stored);
  if (!column.nulls.empty()) column.nulls.push_back(0);
}

inline void AppendBytes(format::Column& column, std::string_view bytes) {
  AppendNumber(column, std::ssize(column.bytes.append(bytes)));
}

// For a column of signed integers, decimals or the bits of reals, of any width.
void AppendInteger(format::Column& column, format::Int128 value);
format::Int128 IntegerAt(const format::Column& column, size_t row);

void AppendNull(format::Column& column);
void AppendValue(format::Column& column, const duckdb::Value& value);

// A flat vector whose strings point into the column.
duckdb::Vector ToVector(const format::Column& column, format::RowRange rows, const duckdb::LogicalType& type);

}  // namespace fulmar::sql::served
