#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <span>

#include "catalog/table_snapshot.h"

namespace fulmar::sql {

// Resets a chunk that has the table's columns, and fills it with these rows, in this order.
void FetchRows(const catalog::TableSnapshot& table, std::span<const catalog::RowPlace> rows, duckdb::DataChunk& out);

}  // namespace fulmar::sql
